"""A minimal writer of Excel workbooks."""

import zipfile
from xml.sax.saxutils import escape

_SCHEMAS = "http://schemas.openxmlformats.org"
_RELATIONSHIP = f"{_SCHEMAS}/officeDocument/2006/relationships"


def _format_cell(reference, value):
    if isinstance(value, str):
        return f'<c r="{reference}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
    cell_type = ' t="b"' if isinstance(value, bool) else ""
    return f'<c r="{reference}"{cell_type}><v>{value + 0}</v></c>' if value == value else ""


def _format_column(index):
    return (_format_column(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)


def write_workbook(path, **sheets):
    """Write each list of rows as a sheet."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        entries, links = "", ""
        for number, (name, rows) in enumerate(sheets.items(), 1):
            entries += f'<sheet name="{name}" sheetId="{number}" r:id="r{number}"/>'
            links += (
                f'<Relationship Id="r{number}" Type="{_RELATIONSHIP}/worksheet" '
                f'Target="worksheets/sheet{number}.xml"/>'
            )
            xml = "".join(
                f'<row r="{line}">'
                + "".join(_format_cell(f"{_format_column(i)}{line}", v) for i, v in enumerate(row))
                + "</row>"
                for line, row in enumerate(rows, 1)
            )
            archive.writestr(
                f"xl/worksheets/sheet{number}.xml",
                f"<worksheet><sheetData>{xml}</sheetData></worksheet>",
            )
        archive.writestr(
            "xl/workbook.xml",
            f'<workbook xmlns:r="{_RELATIONSHIP}"><sheets>{entries}</sheets></workbook>',
        )
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        archive.writestr(
            "_rels/.rels",
            f'<Relationships><Relationship Id="r0" Type="{_RELATIONSHIP}/officeDocument" '
            'Target="xl/workbook.xml"/></Relationships>',
        )


def write_frame(path, table):
    """Write a DataFrame in the format that the suffix of `path` names."""
    import rdata

    if path.suffix == ".xlsx":
        write_workbook(path, data=[list(table), *table.astype(object).to_numpy().tolist()])
    elif path.suffix in (".rds", ".rda"):
        text_types = dict.fromkeys(table.select_dtypes("str"), object)
        table = table.astype(text_types).reset_index(drop=True)
        table.columns = table.columns.astype(object)
        if path.suffix == ".rds":
            rdata.write_rds(path, table)
        else:
            rdata.write_rda(path, {"table": table}, compression="xz")
    elif path.suffix == ".parquet":
        table.to_parquet(path, index=False)
    else:
        table.to_csv(path, index=False, encoding="utf-16" if path.suffix == ".txt" else "utf-8")
    return path
