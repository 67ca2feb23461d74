"""Commands for the API keys that a server accepts."""

from pathlib import Path
from typing import Annotated

import typer

from aspectkg_cli.options import JsonOption
from aspectkg_cli.output import print_json, print_table, say
from aspectkg_gateway import keys

app = typer.Typer(name="keys", help="Add, list and revoke API keys.", no_args_is_help=True)

FileOption = Annotated[
    Path, typer.Option("--file", envvar="ASPECTKG_API_KEYS_FILE", help="The server's key file.")
]


@app.command()
def add(
    name: str,
    file: FileOption,
    scope: Annotated[keys.Scope, typer.Option(help="A write key also reads.")] = "read",
    as_json: JsonOption = False,
) -> None:
    """Make a key, and print it this once."""
    key = keys.add_key(file, name, scope)
    if as_json:
        print_json({"name": name, "scope": scope, "key": key})
    else:
        say(f"Added the {scope} key {name}. Keep it now: {file} holds only its hash.")
        print(key)


@app.command("list")
def list_keys(file: FileOption, as_json: JsonOption = False) -> None:
    """List the keys' names and scopes."""
    found = keys.read_keys(file)
    if as_json:
        print_json({"keys": [{"name": key.name, "scope": key.scope} for key in found]})
    else:
        print_table([(key.name, key.scope) for key in found], ("Name", "Scope"))


@app.command()
def revoke(name: str, file: FileOption, as_json: JsonOption = False) -> None:
    """Remove a key. Running servers refuse it from then on."""
    keys.revoke_key(file, name)
    if as_json:
        print_json({"revoked": name})
    else:
        print(f"Revoked {name}.")
