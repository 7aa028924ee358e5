"""The table of commands. Each is imported when it is used, since importing is most of a call."""

from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

from .plain_words import plain_errors, reword_help

# By the heading in --help: a function or a group of commands, in a module of this package.
HEADINGS = {
    "Every day": {
        "map": ".namespaces:map_device",
        "unmap": ".namespaces:unmap_device",
        "status": ".status:status",
        "volume": ".volumes:app",
        "ssd": ".ssd:app",
        "port": ".ports:app",
    },
    "Single parts": {
        "subsystem": ".subsystems:app",
        "namespace": ".namespaces:app",
        "listener": ".listeners:app",
        "host": ".subsystems:host_app",
        "tls": ".tls:app",
        "pcie": ".pcie:app",
        "reservation": ".reservations:app",
        "quota": ".quotas:app",
        "referral": ".listeners:referral_app",
        "connection": ".listeners:connection_app",
    },
    "Watching": {
        "top": ".watching:top",
        "stats": ".watching:stats",
        "events": ".watching:events",
        "profile": ".profile:profile",
        "perf": ".perf:perf",
        "capture": ".capture:capture",
        "support-bundle": ".support_bundle:support_bundle",
        "metrics": ".watching:metrics_app",
    },
    "Setting up": {
        "config": ".history:app",
        "save": ".saving:save",
        "restore": ".saving:restore",
        "clear": ".subsystems:clear",
        "program": ".programming.command:program",
        "doctor": ".doctor:doctor",
        "core": ".cores:app",
        "card": ".card:app",
        "sim": "..sim.commands:app",
    },
}
COMMANDS = {name: (x, place) for x, names in HEADINGS.items() for name, place in names.items()}


def load(name: str) -> Any:
    heading, place = COMMANDS[name]
    module, attribute = place.split(":")
    found, holder = getattr(import_module(module, __package__), attribute), typer.Typer()
    if isinstance(found, typer.Typer):
        holder.add_typer(found, name=name, rich_help_panel=heading)
    else:
        holder.command(name, rich_help_panel=heading)(found)
    return typer.main.get_group(holder).commands[name]


class Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        # For a name that is misspelt, typer suggests one of those that are loaded.
        for name in [cmd_name] if cmd_name in COMMANDS else COMMANDS:
            if name not in self.commands:
                self.add_command(load(name), name)
                reword_help(self.commands[name], ctx)
        return self.commands.get(cmd_name)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        reword_help(self, ctx)
        with plain_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with plain_errors():
            return super().invoke(ctx)
