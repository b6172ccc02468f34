"""Reads an exported sheet, and fills it in as a rater would."""

import csv
import re

import openpyxl

from judgekit.calibration.calibrate import calibrate


def cells(path):
    if path.suffix == ".csv":
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file))
    return [list(row) for row in openpyxl.load_workbook(path)["Labels"].values]


def fill(path, answer=lambda seen: seen[-1], note=None):
    """Answer each question from the numbers that were said in the records above it."""
    rows, seen = cells(path), []
    for row in rows[1:]:
        seen += map(int, re.findall(r"Ana\b\D*(\d)\W*$", row[1]))
        if row[0]:
            row[2:] = answer(seen), note
    if path.suffix == ".csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=";").writerows(rows)
        return path
    book = openpyxl.load_workbook(path)
    for number, row in enumerate(rows, start=1):
        cell = book["Labels"].cell(number, 3, row[2])
        if cell.number_format == "@":  # What is typed into a text cell is never a formula.
            cell.data_type = "s"
        book["Labels"].cell(number, 4, row[3])
    book.save(path)
    return path


def certify(run, sheet):
    return calibrate(run, human=sheet, out=sheet.parent / "c", policy="recorded")
