from lacewing.cli import app

app(prog_name="lacewing")
