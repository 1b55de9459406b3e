//! An Excel workbook as text. The library's own tables lack the cells' addresses and formulas, and
//! round numbers with no sign of it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use office_oxide::xlsx::{Cell, CellRef, CellValue, SheetState, Worksheet, XlsxDocument};

use super::{TEXT_LIMIT, times};

pub fn text(book: &XlsxDocument) -> String {
    let date_styles = book.date_style_indices();
    let mut text = String::new();
    for sheet in &book.worksheets {
        let is_hidden = sheet.state != SheetState::Visible;
        let state = if is_hidden { " (hidden)" } else { "" };
        text += &format!("## {}{state}\n", sheet.name);
        write_table(&mut text, sheet, |cell| cell_text(book, cell, &date_styles));
        if !sheet.merged_cells.is_empty() {
            text += &format!("[merged] {}\n", sheet.merged_cells.join(" "));
        }
        for comment in sheet.comments.iter() {
            let author = comment.author.as_ref().map(|name| format!(" by {name}"));
            let author = author.unwrap_or_default();
            text += &format!(
                "[comment on {}{author}] {}\n",
                comment.cell_ref, comment.text
            );
        }
        for shape in sheet.text_shapes.iter() {
            text += &format!("[text box] {}\n", shape.text.trim());
        }
        for chart in &sheet.chart_text {
            text += &format!("[chart] {}\n", chart.trim());
        }
    }
    for chart in &book.chart_text {
        text += &format!("[chart] {}\n", chart.trim());
    }
    text
}

/// The rows and columns that hold something, under their numbers and letters.
fn write_table(text: &mut String, sheet: &Worksheet, cell_text: impl Fn(&Cell) -> String) {
    let is_filled =
        |cell: &&Cell| !matches!(cell.value, CellValue::Empty) || cell.formula().is_some();
    let cells = sheet
        .rows
        .iter()
        .flat_map(|row| &row.cells)
        .filter(is_filled);
    let columns: BTreeSet<u32> = cells.map(|cell| cell.reference.col).collect();
    if columns.is_empty() {
        return;
    }
    *text += "row";
    for column in &columns {
        *text += &format!("|{}", CellRef::col_name(*column));
    }
    text.push('\n');
    for row in &sheet.rows {
        let cells = row.cells.iter().filter(is_filled);
        let cells: BTreeMap<u32, &Cell> = cells.map(|cell| (cell.reference.col, cell)).collect();
        let Some(last) = cells.keys().next_back() else {
            continue;
        };
        *text += &row.index.to_string();
        for column in columns.range(..=*last) {
            text.push('|');
            if let Some(cell) = cells.get(column).copied() {
                *text += &cell_text(cell).replace('|', "\\|").replace('\n', "<br>");
            }
        }
        text.push('\n');
        if text.len() > TEXT_LIMIT {
            return;
        }
    }
}

/// What the cell shows, then its exact number if that differs, then its formula.
fn cell_text(book: &XlsxDocument, cell: &Cell, date_styles: &HashSet<u32>) -> String {
    if let (CellValue::Empty, Some(formula)) = (&cell.value, cell.formula()) {
        return format!("{{={formula}}} (no saved value)");
    }
    let is_date = cell
        .style_index
        .is_some_and(|own| date_styles.contains(&own));
    let time = is_date.then(|| time_text(book, cell)).flatten();
    let mut text = time.unwrap_or_default();
    if text.is_empty() {
        book.write_cell_value_fast(cell, &mut text, date_styles);
    }
    if let CellValue::Number(number) = cell.value
        && !is_date
        && !shows_exactly(&text, number)
    {
        text += &format!(" ({number})");
    }
    if let Some(formula) = cell.formula() {
        text += &format!(" {{={formula}}}");
    }
    text
}

fn time_text(book: &XlsxDocument, cell: &Cell) -> Option<String> {
    let CellValue::Number(days) = cell.value else {
        return None;
    };
    let code = book.styles.as_ref()?.number_format_for(cell.style_index?)?;
    times::text(code, days)
}

fn shows_exactly(shown: &str, number: f64) -> bool {
    let digits = shown.replace(|c: char| !c.is_ascii_digit() && c != '.', "");
    let scale = if shown.contains('%') { 100.0 } else { 1.0 };
    // A format may show a loss by its colour alone.
    let shows_sign = number >= 0.0 || shown.contains(['-', '(']);
    let is_near = |read: f64| (read / scale - number.abs()).abs() <= 1e-12 * number.abs();
    shows_sign && digits.parse::<f64>().is_ok_and(is_near)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_is_told_from_formatting() {
        assert!(shows_exactly("$1,234.50", 1234.5));
        assert!(shows_exactly("7%", 0.07));
        assert!(!shows_exactly("1.2", 1.23));
        assert!(!shows_exactly("5", -5.0));
    }
}
