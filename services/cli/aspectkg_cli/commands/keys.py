"""Commands for the API keys that a server accepts."""

from pathlib import Path
from typing import Annotated

import typer

from aspectkg_cli.options import JsonOption
from aspectkg_cli.output import print_json, print_result, print_table, say
from aspectkg_gateway.keys import Scope, add_key, read_keys, revoke_key

keys = typer.Typer(no_args_is_help=True)

FileOption = Annotated[
    Path, typer.Option("--file", envvar="ASPECTKG_API_KEYS_FILE", help="The server's key file.")
]


@keys.command()
def add(
    name: Annotated[str, typer.Argument(help="Whose it is, for the logs.")],
    file: FileOption,
    scope: Annotated[Scope, typer.Option(help="A write key also reads.")] = "read",
    as_json: JsonOption = False,
) -> None:
    """Make a key, and print it this once."""
    key = add_key(file, name, scope)
    if as_json:
        print_json({"name": name, "scope": scope, "key": key})
    else:
        say(f"Added the {scope} key {name}. Keep it now: {file} holds only its hash.")
        print(key)


@keys.command("list")
def list_keys(file: FileOption, as_json: JsonOption = False) -> None:
    """List the keys' names and scopes."""
    found = read_keys(file)
    if as_json:
        print_json({"keys": [{"name": key.name, "scope": key.scope} for key in found]})
    else:
        print_table([(key.name, key.scope) for key in found], ("NAME", "SCOPE"))


@keys.command()
def revoke(name: str, file: FileOption, as_json: JsonOption = False) -> None:
    """Remove a key. Running servers refuse it from then on."""
    revoke_key(file, name)
    print_result({"revoked": name}, f"Revoked {name}.", as_json)
