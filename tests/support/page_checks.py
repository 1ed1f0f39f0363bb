"""Checks of a page against the requirements of print, with real font metrics."""

import numpy as np

from splicewood.app.figure.fonts import measure_text
from splicewood.layout.marks import Box, Texts


def find_page_faults(page, width_mm=None):
    """Describe each label that overlaps another or leaves `page`; at `width_mm`, also small text and excess height."""
    faults, texts, boxes = [], [], []
    for mark in page.generate_marks():
        for x, y, text in mark.labels if isinstance(mark, Texts) else ():
            length, half_height = measure_text(text, mark.font), 0.47 * mark.font.size
            box = (
                (x - half_height, y - length, x + half_height, y)
                if mark.vertical
                else (x, y - half_height, x + length, y + half_height)
            )
            boxes.append(Box(*box).add_margin(-0.01))
            texts.append(text)
            if width_mm and mark.font.size * width_mm / page.box.width / 25.4 * 72 < 6:
                faults.append(f"{text} is under 6 pt")
    edges = np.array(boxes).T
    for index, (text, box) in enumerate(zip(texts, boxes, strict=True)):
        faults += [
            f"{text} overlaps {texts[other]}" for other in np.flatnonzero(box.intersects_boxes(*edges)) if other > index
        ]
        if min(*np.subtract(box[:2], page.box[:2]), *np.subtract(page.box[2:], box[2:])) < 0:
            faults.append(f"{text} leaves the page")
    if width_mm and page.box.height * width_mm / page.box.width > 250:
        faults.append("the page is over 250 mm high")
    return faults
