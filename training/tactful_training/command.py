"""The command `tactful prior`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from tactful import cli
from tactful.errors import TactfulError
from tactful.settings import Settings

prior = Typer(no_args_is_help=True, help="Fit what a community knows before its first label.")


@prior.command()
@cli.with_settings("profile", "encoder", *cli.MACHINE_FLAGS)
@cli.with_reading
def fit(
    settings: Settings,
    reading: dict[str, Any],
    files: Annotated[list[Path], Argument(help="Labelled comments.")],
    out: Annotated[Path, Option(help="For TACTFUL_PRIOR.")] = Path("prior.safetensors"),
    rows: Annotated[int, Option(min=50, help="The most to use of each label in a file.")] = 3000,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Fine-tune the encoder for abuse, and fit the head that every community starts from."""
    from tactful import labelled
    from tactful.process.messages import messages
    from tactful_training import fitting

    out.parent.mkdir(parents=True, exist_ok=True)
    if out.is_dir():
        raise TactfulError(f"--out takes a file, and {out} is a folder")
    paths = sorted(set(files), key=lambda path: (path.name, path))
    data = [labelled.read(path, **reading) for path in paths]
    for file in data:
        for note in file.notes:
            messages.print(note)
    with _progress() as on_step:
        fitted, report = fitting.fit(settings, data, rows, seed, on_step)
    fitted.save(out)
    print(f"wrote {out}: {report}")


@prior.command()
@cli.with_settings("profile", *cli.MACHINE_FLAGS)
def train(
    settings: Settings,
    data: Annotated[Path, Argument(help="The folder with corpus/ and prior/.")],
    out: Annotated[Path, Option(help="The folder to write the model into.")] = Path("model"),
    scale: Annotated[float, Option(min=0.001, max=1, help="The share of the rows to use.")] = 1,
) -> None:
    """Make the shipped model again. If it is cut short, run it again to go on."""
    from tactful_training.shipped import making

    if out.is_file():
        raise TactfulError(f"--out takes a folder, and {out} is a file")
    out.mkdir(parents=True, exist_ok=True)
    with _progress() as on_step:
        path = making.make(settings, data, out, scale, on_step)
    print(f"wrote {path}, for TACTFUL_PRIOR")


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    from rich.progress import Progress

    from tactful.process.messages import messages

    with Progress(console=messages, transient=True, disable=not messages.is_terminal) as progress:
        bar = progress.add_task("fine-tuning the encoder")

        def on_step(step: int, total: int) -> None:
            progress.update(bar, completed=step, total=total)
            if not messages.is_terminal and step % 50 == 0:
                messages.print(f"step {step} of {total}")

        yield on_step
