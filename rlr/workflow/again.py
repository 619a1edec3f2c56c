"""A stored study, built again for `rlr fit` and `rlr verify`."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from rlr.config.building import CheckedStudy, build_study
from rlr.config.config import Config
from rlr.config.stored import Cell, stored_config
from rlr.messages.errors import InputError
from rlr.results.manifest import Provenance
from rlr.results.run import Run


def studies_again(
    run: Run,
    provenance: Provenance,
    cells: list[Cell],
    vet: Callable[[Config], Config] = lambda config: config,
) -> Iterator[tuple[CheckedStudy | InputError, list[Cell]]]:
    """Yield one study of these cells or, if that fails, the parts that they fall into.

    So a fault in a dataset or a model stops no other. `vet` may refuse or change each config.
    """
    try:
        yield build_study(vet(stored_config(run, provenance, cells))), cells
    except InputError as error:
        by_entry, by_learner = defaultdict(list), defaultdict(list)
        for cell in cells:
            by_entry[repr(provenance.spec.entries_of(cell[0]))].append(cell)
            by_learner[cell[1]].append(cell)
        if len(parts := by_entry if len(by_entry) > 1 else by_learner) == 1:
            yield error, cells
        for part in parts.values() if len(parts) > 1 else ():
            yield from studies_again(run, provenance, part, vet)
