"""The wizard's selector of genetic codes, for all species or for each."""

from collections.abc import Iterable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QWidget

from splicewood.exons.genetic_codes import STANDARD_CODE, list_genetic_codes


class GeneticCodeBox(QWidget):
    """`code` shows and edits the genetic code of the entry that is selected in `species`."""

    edited = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.default_code = STANDARD_CODE
        self.species_codes: dict[str, int] = {}
        self.species, self.code = QComboBox(), QComboBox()
        self.species.setAccessibleName("Species")
        self.code.setAccessibleName("Genetic code")
        self.code.setToolTip("The code for all species applies where the annotation states none")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for combo_box in self.species, self.code:
            combo_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            combo_box.setMinimumContentsLength(12)
            layout.addWidget(combo_box, 1)
        self.species.activated.connect(self._show_code)
        self.code.activated.connect(self._store_code)

    def set_species(self, species: Iterable[str]) -> None:
        """List `species`, and discard the codes of all others."""
        names = sorted(set(species) - {""})
        self.species_codes = {name: code for name, code in self.species_codes.items() if name in names}
        self.species.clear()
        self.species.addItem("All species", "")
        for name in names:
            self.species.addItem(name, name)
        self._show_code()

    def _show_code(self) -> None:
        species = self.species.currentData()
        self.code.clear()
        if species:
            self.code.addItem("As for all species", 0)
        for number, name in list_genetic_codes().items():
            self.code.addItem(f"{number}: {name}", number)
        self.code.setCurrentIndex(
            self.code.findData(self.species_codes.get(species, 0) if species else self.default_code)
        )

    def _store_code(self) -> None:
        species, code = self.species.currentData(), self.code.currentData()
        if not species:
            self.default_code = code
        elif code:
            self.species_codes[species] = code
        else:
            self.species_codes.pop(species, None)
        self.edited.emit()
