from manual.pages import renewed

for path, text in renewed().items():
    path.write_text(text, "utf-8")
