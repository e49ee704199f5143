def compile(
    model: bytes,
    is_path: bool,
    target: bytes,
    shapes: dict[bytes, list[int]],
    dims: dict[bytes, tuple[int, int]],
    output_names: list[bytes],
    dump_directory: bytes,
    weights_path: bytes,
    weights_limit: int,
    winograd: bool,
    output_descriptor: int,
    /,
) -> bytes: ...
