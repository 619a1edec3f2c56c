from rlr.cli.main import console

console()
