//! The cells that are in view in a table too large to list.
//!
//! They are found by position, since rows may be hidden, frozen or merged, and since a cell's index
//! overflows in a spreadsheet.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::atspi::{Address, Atspi, Origin};
use crate::desktop::element::MAX_CHILDREN;
use crate::desktop::geometry::{Point, Rect};

const TIMEOUT: Duration = Duration::from_secs(6);
/// How far to move on from a point with no cell, such as one in a header.
const GAP_ACROSS: i32 = 40;
const GAP_DOWN: i32 = 8;
const MAX_HEADERS: usize = 40;

/// What a table shows now.
#[derive(Default)]
pub struct VisibleCells {
    /// A point in each cell that is not empty, row by row. It is measured from the table's corner,
    /// so that it outlasts a move of the window.
    pub points: Vec<Point>,
    rows: usize,
    is_cut: bool,
}

impl VisibleCells {
    /// `None` if the table does not tell what is at a point.
    pub async fn find(atspi: &Atspi, table: &Address) -> Option<Self> {
        let whole = atspi.extents(table, Origin::Screen).await?;
        let area = view_of(whole)?;
        let began = Instant::now();
        let mut cells = Self::default();
        let mut corners = HashSet::new();
        let mut y = area.y.saturating_add(1);
        while y < area.bottom() && !cells.is_cut {
            let mut row_bottom: Option<i32> = None;
            let mut x = area.x.saturating_add(1);
            while x < area.right() && !cells.is_cut {
                let point = Point { x, y };
                cells.is_cut = began.elapsed() > TIMEOUT || cells.points.len() >= MAX_CHILDREN;
                let Some((bounds, is_empty)) = cell_at(atspi, table, point).await else {
                    x = x.saturating_add(GAP_ACROSS);
                    continue;
                };
                // A merged cell is met once in each of its rows.
                if !is_empty && corners.insert((bounds.x, bounds.y)) {
                    cells.points.push(Point {
                        x: x.saturating_sub(whole.x),
                        y: y.saturating_sub(whole.y),
                    });
                }
                let bottom = bounds.bottom().max(y);
                row_bottom = Some(row_bottom.map_or(bottom, |least| least.min(bottom)));
                x = bounds.right().max(x).saturating_add(1);
            }
            cells.rows += usize::from(row_bottom.is_some());
            y = match row_bottom {
                Some(bottom) => bottom.saturating_add(1),
                None => y.saturating_add(GAP_DOWN),
            };
        }
        (cells.rows > 0).then_some(cells)
    }

    /// Says what was left out.
    pub fn summary(&self) -> String {
        let rows = self.rows;
        if self.is_cut {
            format!("only the first {rows} of the rows in view, without empty cells")
        } else {
            format!("only the {rows} rows in view, without empty cells; scroll for others")
        }
    }
}

/// GTK and Qt list these before the cells.
pub async fn column_headers(atspi: &Atspi, table: &Address) -> Vec<Address> {
    let mut headers = Vec::new();
    for child in atspi.first_children(table, MAX_HEADERS).await {
        let role = atspi.role(&child).await.unwrap_or_default();
        if role.ends_with("column header") {
            headers.push(child);
        }
    }
    headers
}

/// A table in a page that scrolls may reach far above the screen.
fn view_of(table: Rect) -> Option<Rect> {
    let screen = Rect::between(0, 0, i16::MAX.into(), i16::MAX.into());
    table.overlap(screen)
}

/// The cell's bounds, and whether it is empty.
async fn cell_at(atspi: &Atspi, table: &Address, point: Point) -> Option<(Rect, bool)> {
    let cell = atspi.child_at(table, point).await?;
    let (bounds, length) = tokio::join!(
        atspi.extents(&cell, Origin::Screen),
        atspi.text_length(&cell)
    );
    // GTK gives the first row for a point in its header. A cell's padding is outside its bounds.
    let is_in_row = |bounds: &Rect| (bounds.y..bounds.bottom()).contains(&point.y);
    Some((bounds.filter(is_in_row)?, length == Some(0)))
}
