import os
import subprocess
import sys

from click.testing import CliRunner

from partpaint.cli import main


def run(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def succeed(*arguments):
    result = run(*arguments)
    assert result.exit_code == 0, result.output
    return result


def refusal(*arguments):
    """The one line that a failed command prints."""
    result = run(*arguments)
    assert result.exit_code == 1, result.output
    (line,) = result.stderr.splitlines()
    return line


def python(*arguments, **environment):
    environment = os.environ | environment
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, env=environment)
