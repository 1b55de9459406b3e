//! Tables. Markdown has only one kind: a head row, and under it rows of one-line cells.

use dom_query::NodeRef;
use htmd::Element;
use htmd::element_handler::{HandlerResult, Handlers};

use super::dom::{self, attribute, select};

/// A table with no head and a cell of more bytes than this lays out a page.
const LAYOUT_CELL_LENGTH: usize = 500;
/// A cell that spans others is repeated in them, if it has no more bytes than this.
const REPEATED_LENGTH: usize = 200;
const MAX_COLUMN_SPAN: usize = 100;

/// A row and its cells.
struct Row<'a> {
    element: NodeRef<'a>,
    cells: Vec<NodeRef<'a>>,
}

/// What a cell leaves for the rows below it, in one column.
#[derive(Clone, Default)]
struct RowSpan {
    rows_left: usize,
    text: String,
}

/// Makes each table one that Markdown can write, or else a series of blocks.
pub fn make_regular(root: &NodeRef<'_>) {
    for table in select(root, "table") {
        let mut rows = rows_of(&table);
        fill_spans(&mut rows);
        rows.retain(|row| !row.cells.is_empty());
        if fits_markdown(&table, &rows) {
            make_grid(&table, &rows);
        } else {
            make_blocks(&table, &rows);
        }
    }
}

/// Columns that are padded to line up cost a model many tokens.
pub fn unpadded(handlers: &dyn Handlers, element: &Element<'_>) -> Option<HandlerResult> {
    let table = handlers.fallback(element)?.content;
    let rows: Vec<String> = table.split('\n').map(unpadded_row).collect();
    Some(rows.join("\n").into())
}

fn rows_of<'a>(table: &NodeRef<'a>) -> Vec<Row<'a>> {
    let mut rows = Vec::new();
    for child in table.element_children() {
        let mut elements = child.element_children();
        // A streamed row may have no section around it.
        elements.push(child);
        for element in elements.into_iter().filter(|node| node.has_name("tr")) {
            let mut cells = element.element_children();
            cells.retain(|cell| cell.has_name("td") || cell.has_name("th"));
            rows.push(Row { element, cells });
        }
    }
    rows
}

/// Adds a cell for each place that another spans, so that every value stays under its head.
fn fill_spans(rows: &mut [Row<'_>]) {
    let mut spans: Vec<RowSpan> = Vec::new();
    let mut section = None;
    for row in rows {
        // A cell spans no rows outside its own `thead`, `tbody` or `tfoot`.
        let parent = row.element.parent().map(|parent| parent.id);
        if parent != section {
            section = parent;
            spans.clear();
        }
        let is_caption = row.cells.len() == 1 && spans.iter().all(|span| span.rows_left == 0);
        let mut written = std::mem::take(&mut row.cells).into_iter();
        loop {
            let column = row.cells.len();
            if let Some(span) = spans.get_mut(column).filter(|span| span.rows_left > 0) {
                span.rows_left -= 1;
                row.push_copy(&span.text);
            } else if let Some(cell) = written.next() {
                row.push(cell);
                let span = row_span_of(&cell);
                let width = if is_caption && span.rows_left == 0 {
                    1
                } else {
                    span_count(&cell, "colspan").min(MAX_COLUMN_SPAN)
                };
                for _ in 1..width {
                    row.push_copy(&span.text);
                }
                spans.resize(spans.len().max(column + width), RowSpan::default());
                spans[column..column + width].fill(span);
            } else if spans.iter().skip(column).any(|span| span.rows_left > 0) {
                row.push_copy("");
            } else {
                break;
            }
        }
    }
}

impl<'a> Row<'a> {
    fn push(&mut self, cell: NodeRef<'a>) {
        self.element.append_child(&cell);
        self.cells.push(cell);
    }

    fn push_copy(&mut self, text: &str) {
        let cell = dom::new_element(&self.element, "td", text);
        self.push(cell);
    }
}

fn row_span_of(cell: &NodeRef<'_>) -> RowSpan {
    let mut text = dom::collapse_spaces(&cell.text());
    if text.len() > REPEATED_LENGTH {
        "(same)".clone_into(&mut text);
    }
    RowSpan {
        rows_left: span_count(cell, "rowspan") - 1,
        text,
    }
}

fn span_count(cell: &NodeRef<'_>, name: &str) -> usize {
    let written = attribute(cell, name);
    written.trim().parse::<usize>().unwrap_or(1).max(1)
}

fn fits_markdown(table: &NodeRef<'_>, rows: &[Row<'_>]) -> bool {
    let has_lines_of_code = select(table, "pre")
        .iter()
        .any(|block| block.text().contains('\n'));
    if has_lines_of_code || dom::contains(table, "table") || table.is("[role=presentation]") {
        return false;
    }
    let has_columns = rows.iter().any(|row| row.cells.len() > 1);
    let mut cells = rows.iter().flat_map(|row| &row.cells);
    let has_short_cells = cells.all(|cell| dom::text_length(cell) <= LAYOUT_CELL_LENGTH);
    dom::contains(table, "th, thead") || (has_columns && has_short_cells)
}

/// The converter takes head cells only from the first row, and plain cells only from the others.
fn make_grid(table: &NodeRef<'_>, rows: &[Row<'_>]) {
    for section in select(table, "thead, tfoot") {
        section.rename("tbody");
    }
    for block in select(table, "pre") {
        block.rename("div");
    }
    for (index, row) in rows.iter().enumerate() {
        for cell in &row.cells {
            cell.rename(if index == 0 { "th" } else { "td" });
        }
    }
}

/// Each cell becomes a block, under the name of its column if it has one.
fn make_blocks(table: &NodeRef<'_>, rows: &[Row<'_>]) {
    if let [head, body @ ..] = rows
        && head.cells.iter().all(|cell| cell.has_name("th"))
    {
        for row in body {
            for (name, cell) in head.cells.iter().zip(&row.cells) {
                dom::prepend_label(cell, &dom::collapse_spaces(&name.text()));
            }
        }
    }
    for row in rows {
        row.element.rename("div");
        for cell in &row.cells {
            cell.rename("div");
        }
    }
    for section in table.element_children() {
        section.rename("div");
    }
    table.rename("div");
}

fn unpadded_row(line: &str) -> String {
    let Some(row) = line
        .strip_prefix("| ")
        .and_then(|row| row.strip_suffix(" |"))
    else {
        return line.to_owned();
    };
    let is_rule = row.chars().all(|character| "-| ".contains(character)) && row.contains('-');
    let mut cells = Vec::new();
    for cell in row.split(" | ") {
        cells.push(if is_rule { "---" } else { cell.trim_end() });
    }
    format!("| {} |", cells.join(" | "))
}
