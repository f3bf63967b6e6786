"""`psm models`."""

import argparse
import sys
from typing import Any

from ..progress import show_progress


def add_to(subparsers: Any) -> None:
    text = "the catalogue of real bones, and what is installed"
    parser = subparsers.add_parser("models", help=text, description=f"Show {text}.")
    parser.set_defaults(run=run)
    text = "download a model's scans and build it, once; its name then serves as MODEL"
    get = parser.add_subparsers(metavar="[get]").add_parser(
        "get", help=text, description=f"{text[0].upper()}{text[1:]}."
    )
    get.add_argument("name", metavar="NAME")
    get.add_argument("--from", dest="source", metavar="DIR", help="the source's own files, in place of the download")
    get.add_argument(
        "--accept-licence",
        "--accept-license",
        action="store_true",
        help="agree to non-commercial use without being asked",
    )
    get.add_argument("-o", "--output", metavar="MODEL", help="also write the model to this file")
    get.set_defaults(run=run_get)


def run(arguments: argparse.Namespace) -> None:
    from ...catalogue.recipe import known_recipes
    from ...files.installed import home

    for name, recipe in known_recipes().items():
        print(
            f"{name:<9} {recipe.title}, {'installed' if recipe.installed else f'{recipe.megabytes:.0f} MB to download'}"
        )
        for title in ("Describes", "Licence"):
            print(f"{'':<9} {title}: {recipe.terms[title]}")
    print(f"\nInstall one with psm models get NAME. They are kept in {home()}")


def run_get(arguments: argparse.Namespace) -> None:
    from ...catalogue.recipe import recipe_for
    from ...jobs.get_model import get_model, is_up_to_date

    recipe, accepted = recipe_for(arguments.name), arguments.accept_licence
    if not (earlier := is_up_to_date(recipe)):
        for title, text in recipe.terms.items():
            if not (arguments.source and title == "Download"):
                print(f"{title:<10} {text}", flush=True)
        if not (recipe.commercial_use or accepted) and sys.stdin and sys.stdin.isatty():
            print("Do you accept this licence? [y/N] ", end="", flush=True)
            accepted = sys.stdin.readline().strip().lower() in ("y", "yes")
    model = get_model(
        recipe.name, source=arguments.source, accept_licence=accepted, output=arguments.output, progress=show_progress
    )
    about = model.description
    for name, reason in {} if earlier else about.records["build"]["left_out"].items():
        print(f"Left out {name}: {reason}.")
    print(
        f"{recipe.name} {'was installed already' if earlier else 'is installed'}: "
        f"{len(about.records['build']['scans'])} scans, {len(about.landmarks)} landmarks, "
        f"{len(about.regions)} regions. See psm info {recipe.name}"
    )
    if arguments.output:
        print(f"Wrote {arguments.output}")
