from collections.abc import Callable

LINK: int
NAME: int
LIST: int
SYMBOL: int
GENE: int
EXON: int
CDS: int
PART: int
IGNORED: int

class FeatureIndex:
    line_count: int
    is_at_fasta: bool
    circular_sequences: set[str]
    def __init__(self, flags_by_key: dict[str, int], categorise_type: Callable[[str], int]) -> None: ...
    def __len__(self) -> int: ...
    def add_lines(self, chunk: bytes) -> None: ...
    def finish(self) -> None: ...
    def find_components(self, name: str) -> list[int]: ...
    def list_features(
        self, component: int
    ) -> list[tuple[str, str, str, str, bool, dict[str, list[str]], list[tuple[int, int, int, str, int]]]]: ...
