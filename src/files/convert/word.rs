//! A Word document as Markdown. The library writes a cell that spans columns as one, which would
//! put the cells after it under the wrong headings.

use office_oxide::docx::{BlockElement, DocxDocument, TableCell, TableRow};

/// Word's tables have no more, so a wider span is damage.
const MAX_COLUMNS: usize = 63;

pub fn text(document: &DocxDocument) -> String {
    let mut document = document.clone();
    align_tables(&mut document.body.elements);
    for part in &mut document.headers_footers {
        align_tables(&mut part.content);
    }
    document.to_markdown()
}

fn align_tables(blocks: &mut [BlockElement]) {
    for block in blocks {
        if let BlockElement::Table(table) = block {
            table.rows.iter_mut().for_each(fill_spans);
        }
    }
}

/// Adds an empty cell for each further column that a cell spans.
fn fill_spans(row: &mut TableRow) {
    for mut cell in std::mem::take(&mut row.cells) {
        align_tables(&mut cell.content);
        let shown = cell.properties.as_mut().filter(|own| !own.deleted);
        let span = shown.and_then(|own| own.grid_span.take()).unwrap_or(1);
        let end = row.cells.len().saturating_add(span as usize);
        row.cells.push(cell);
        while row.cells.len() < end.min(MAX_COLUMNS) {
            row.cells.push(TableCell {
                properties: None,
                content: Vec::new(),
            });
        }
    }
}
