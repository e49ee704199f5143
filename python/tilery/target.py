"""Tags, and questions to LLVM. A `target` that is left out is the current one."""

from collections.abc import Iterable, Iterator, Mapping

from tilery._convert import decode, encode
from tilery._target import Target, TargetKind, TargetLike, spelling_of, warn_once

__all__ = [
    "Target",
    "TargetKind",
    "list_tags",
    "llvm_cpu_has_features",
    "llvm_get_cpu_archlist",
    "llvm_get_cpu_features",
    "llvm_get_system_cpu",
    "llvm_get_system_triple",
    "llvm_get_targets",
    "llvm_version_major",
    "register_tag",
    "target_has_features",
]


class _Tags(Mapping[str, Target]):
    def __init__(self, names: list[str]) -> None:
        self._names = names

    def __getitem__(self, name: str) -> Target:
        if name not in self._names:
            raise KeyError(name)
        return Target(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<tags {self._names}>"


def list_tags() -> Mapping[str, Target]:
    """Each tag's target, which is made when it is looked up."""
    from tilery import _compiler

    return _Tags(list(map(decode, _compiler.tag_names())))


def register_tag(name: str, config: TargetLike, override: bool = False) -> Target:
    """Names a target for the rest of the process. Replacing a tag takes `override`."""
    from tilery import _compiler

    _compiler.register_tag(encode(name), spelling_of(config), bool(override))
    return Target(name)


def llvm_version_major() -> int:
    from tilery import _compiler

    return _compiler.llvm_version()


def llvm_get_targets() -> list[str]:
    """The architectures that LLVM has a back end for."""
    from tilery import _compiler

    return list(map(decode, _compiler.llvm_back_ends()))


def llvm_get_system_triple() -> str:
    from tilery import _compiler

    return decode(_compiler.llvm_host_triple())


def llvm_get_system_cpu() -> str:
    from tilery import _compiler

    return decode(_compiler.llvm_host_cpu())


def llvm_get_cpu_archlist(target: TargetLike | None = None) -> list[str]:
    """The CPUs of the target's architecture."""
    from tilery import _compiler

    return list(map(decode, _compiler.llvm_cpu_names(spelling_of(Target.target_or_current(target)))))


def llvm_get_cpu_features(target: TargetLike | None = None) -> set[str]:
    """The target's features, under LLVM's names and with all that they imply."""
    from tilery import _compiler

    return set(map(decode, _compiler.llvm_features(spelling_of(Target.target_or_current(target)))))


def llvm_cpu_has_features(cpu_features: str | Iterable[str], target: TargetLike | None = None) -> bool:
    """Whether it has all of them. A name that LLVM does not know is a warning, and counts as missing."""
    from tilery import _compiler

    target = Target.target_or_current(target)
    missing = set([cpu_features] if isinstance(cpu_features, str) else cpu_features) - llvm_get_cpu_features(
        target
    )
    known = _compiler.llvm_feature_names(spelling_of(target)) if missing else []
    for name in missing:
        if known and encode(name) not in known:
            near = decode(_compiler.suggestion(encode(name), known))
            warn_once(f"LLVM {llvm_version_major()} knows no feature {name!r} for this architecture{near}")
    return not missing


def target_has_features(cpu_features: str | Iterable[str], target: TargetLike | None = None) -> bool:
    """As `llvm_cpu_has_features`, but False for a kind other than llvm."""
    target = Target.target_or_current(target)
    return target.kind == "llvm" and llvm_cpu_has_features(cpu_features, target)
