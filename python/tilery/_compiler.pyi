def compile(
    model: bytes,
    is_path: bool,
    target: bytes,
    shapes: dict[bytes, list[int]],
    dims: dict[bytes, tuple[int, int]],
    output_names: list[bytes],
    dump_directory: bytes,
    output_descriptor: int,
    /,
) -> bytes: ...
