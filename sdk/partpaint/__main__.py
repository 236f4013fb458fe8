from partpaint.cli import main

main(prog_name="partpaint")
