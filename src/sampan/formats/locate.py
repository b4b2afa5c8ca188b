"""Which files make up a model. Nothing is parsed here, so that a warm start stays quick."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from sampan.base.errors import SampanError
from sampan.formats.refusals import checkpoint_error

PathLike: TypeAlias = str | os.PathLike[str]

_GRAPH_SUFFIXES = (".json", ".pdmodel")  # In order of preference.
_USUAL_PREFIXES = ("inference", "model")
_FLUID_GRAPHS = ("__model__.json", "__model__", "model")
_FLUID_WEIGHTS = ("__params__", "params")
_CHECKPOINT_SUFFIXES = (".pdparams", ".pdopt", ".pdema")


@dataclass(frozen=True)
class ModelFiles:
    """A graph, and its weights: one file, a folder with a file for each, or None if none was found."""

    graph: Path
    weights: Path | None

    @property
    def paths(self) -> list[Path]:
        """Every file that the model may be read from."""
        if self.weights is None:
            return [self.graph]
        if not self.weights.is_dir():
            return [self.graph, self.weights]
        separate = (path for path in self.weights.rglob("*") if path.is_file() and path != self.graph)
        return [self.graph, *sorted(separate)]


def locate(path: PathLike, weights: PathLike | None = None) -> ModelFiles:
    """Find a model from its folder, one of its files, or the prefix that its files share."""
    try:
        graph = _find_graph(as_path(path))
        if not weights:
            return ModelFiles(graph, _weights_beside(graph))
        return ModelFiles(graph, locate_weights(weights))
    except OSError as error:
        raise SampanError(f"cannot read {os.fspath(path)}: {error.strerror}") from error


def locate_weights(path: PathLike) -> Path:
    """Check weights that were named apart from their graph."""
    weights = as_path(path)
    if weights.suffix in _CHECKPOINT_SUFFIXES:
        raise checkpoint_error(weights)
    if not weights.exists():
        raise SampanError(f"the weights {weights} do not exist")
    return weights


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise SampanError(f"expected a path, got {type(path).__name__}")
    return Path(os.path.expanduser(path))


def _find_graph(path: Path) -> Path:
    if path.is_file():
        if path.suffix in _CHECKPOINT_SUFFIXES:
            raise checkpoint_error(path)
        is_weights = path.suffix == ".pdiparams" or path.name in _FLUID_WEIGHTS
        if not is_weights:
            return path
        if graph := _with_prefix(path.with_suffix("")) or _fluid_graph(path.parent):
            return graph
        raise SampanError(
            f"{path} holds only weights, and there is no {path.stem}.json or .pdmodel beside it"
        )
    # `export/model.json` beside a folder `export/model/` is what the prefix `export/model` means.
    if graph := (path.is_dir() and _in_folder(path)) or _with_prefix(path):
        return graph
    checkpoints = [Path(f"{path}.pdparams"), *sorted(path.glob("*.pdparams"))]
    if checkpoint := next(filter(Path.is_file, checkpoints), None):
        raise checkpoint_error(checkpoint)
    if not path.is_dir():
        raise SampanError(f"there is no model at {path}: it is not a file, a folder or the prefix of a model")
    nested = [inner.name for inner in sorted(path.iterdir()) if inner.is_dir() and _graphs_in(inner)]
    hint = f". These folders in it have one: {', '.join(nested)}" if nested else ""
    raise SampanError(f"{path} holds no model: expected inference.json, a .pdmodel file or __model__{hint}")


def _in_folder(folder: Path) -> Path | None:
    graphs = _graphs_in(folder)
    if len(graphs) > 1:
        names = ", ".join(graph.name for graph in graphs)
        raise SampanError(f"{folder} holds several models ({names}): give the path of one")
    return graphs[0] if graphs else None


def _graphs_in(folder: Path) -> list[Path]:
    """The graph under a usual name, or else one for each prefix."""
    usual = (_with_prefix(folder / prefix) for prefix in _USUAL_PREFIXES)
    if graph := next(filter(None, usual), None) or _fluid_graph(folder):
        return [graph]
    prefixes = {path.with_suffix("") for path in folder.glob("[!.]*") if path.suffix in _GRAPH_SUFFIXES}
    return list(filter(None, map(_with_prefix, sorted(prefixes))))


def _with_prefix(prefix: Path) -> Path | None:
    graphs = [path for suffix in _GRAPH_SUFFIXES if (path := Path(f"{prefix}{suffix}")).is_file()]
    return next((graph for graph in graphs if graph.suffix != ".json" or _is_pir(graph)), None)


def _is_pir(path: Path) -> bool:
    """Model folders hold other JSON too: labels, vocabularies and settings."""
    if path.stem == "inference" or path.with_suffix(".pdiparams").is_file():
        return True
    with path.open("rb") as file:
        return b'"base_code"' in file.read(256)


def _fluid_graph(folder: Path) -> Path | None:
    return next((folder / name for name in _FLUID_GRAPHS if (folder / name).is_file()), None)


def _weights_beside(graph: Path) -> Path | None:
    candidates = [graph.with_suffix(".pdiparams"), *(graph.with_name(name) for name in _FLUID_WEIGHTS)]
    separate = graph.parent if graph.name in _FLUID_GRAPHS else None
    return next(filter(Path.is_file, candidates), separate)
