"""AgentDojo's recorded prompt injections, replayed through the whole product."""
