"""GPT-4's recorded WorkBench runs, replayed through the whole product."""
