"""The command line. A command's module declares and checks its flags, and only then imports its part of `work/`."""

import warnings
from importlib import import_module
from typing import Any

import click

from geoviz.errors import OUT_OF_MEMORY, UserError, file_problem, is_out_of_memory, unknown

COMMANDS = {
    "train": "Train a model and store the run.",
    "geodesic": "Measure a model's loss on the way from one class to another.",
    "attack": "Measure a model's accuracy under attack.",
    "certify": "Prove radii within which the smoothed model's answers can't change.",
    "predict": "Classify with the smoothed model, abstaining when unsure.",
    "inspect": "Work out anybody's checkpoint, and report on its robustness.",
    "compare": "Compare models on the same examples, with paired differences.",
    "harden": "Fine-tune a model against noise, attacks or damage, and measure the gain.",
    "perturb": "Measure a model's accuracy under severe perturbations, or on CIFAR-10-C.",
    "sweep": "Train and measure a grid of settings over seeds.",
    "reproduce": "Run a recipe for one of the papers' tables or figures.",
    "theory": "Compute the Gaussian model's errors, in closed form and by Monte Carlo.",
    "runs": "List, show, cancel, resume, rename, export and delete runs.",
    "download": "Download a data set.",
}


class Mistake(click.ClickException):
    exit_code = 2


def _show_as_note(message: object, *where: object, **more: object) -> None:
    from geoviz.cli.output import note

    note(f"Note: {message}")


def _load_plugins(ctx: click.Context) -> None:
    from geoviz.plugins import load_plugin, load_plugins

    load_plugins()
    for plugin in ctx.params.get("plugins", ()):
        load_plugin(plugin)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            raise unknown("command", cmd_name, COMMANDS)
        _load_plugins(ctx)  # First, since a method's settings become flags.
        command: click.Command = import_module(f"geoviz.cli.{cmd_name}").command
        command.help = command.help or COMMANDS[cmd_name]
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_as_note
                return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("\nStopped.", err=True)
            raise SystemExit(130) from None
        except UserError as error:
            raise Mistake(str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            raise Mistake(file_problem(error)) from None
        except (MemoryError, RuntimeError) as error:
            if is_out_of_memory(error):
                raise Mistake(OUT_OF_MEMORY) from None
            raise


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.option("--port", type=click.IntRange(1, 65535), help="The app's port; by default the first free from 8501.")
@click.option("--no-browser", is_flag=True, help="Don't open a browser.")
@click.option("--classroom", is_flag=True, help="Serve other machines, with a token and a store for each visitor.")
@click.option("--host", help="With --classroom: the address to listen on; by default every interface.")
@click.option("--token", envvar="GEOVIZ_TOKEN", help="With --classroom: the access token; by default a new one.")
@click.option("--no-token", is_flag=True, help="With --classroom: let in anybody who can reach the server.")
@click.option(
    "--plugin", "plugins", multiple=True, metavar="FILE", help="Run your module that registers a method or a network."
)
@click.version_option(package_name="geoviz")
@click.pass_context
def main(ctx: click.Context, token: str | None, no_token: bool, plugins: tuple[str, ...], **serving: Any) -> None:
    """See, train and prove the robustness of image classifiers. With no command, open the app on 127.0.0.1."""
    if ctx.invoked_subcommand is None:
        from geoviz.cli.launcher import launch

        _load_plugins(ctx)
        launch(token="" if no_token else (token or "").strip() or None, **serving)
