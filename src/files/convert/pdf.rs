//! A PDF's pages, as text or as a picture.

use std::io::Cursor;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, bail};
use hayro::hayro_interpret::{InterpreterCache, InterpreterSettings};
use hayro::hayro_syntax::object::Dict;
use hayro::hayro_syntax::page::Page;
use hayro::hayro_syntax::{LoadPdfError, Pdf};
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};
use image::{ImageFormat, RgbaImage};

use super::{Extent, Summary, TEXT_LIMIT, annotations, glyphs, layout};
use crate::files::picture::LONGEST_SIDE;

/// Beside a picture, so few characters are a stamp or a caption.
const FEW_CHARACTERS: usize = 200;

#[derive(Default)]
struct PageText {
    text: String,
    needs_picture: bool,
    has_image: bool,
}

/// The text of page `only`, or of the pages from the first until `extent` is covered.
pub fn text(
    file: Vec<u8>,
    only: Option<usize>,
    extent: Extent,
    summary: &mut Summary,
) -> Result<String> {
    let pdf = open(file)?;
    let cache = InterpreterCache::new();
    let mut text = String::new();
    let mut has_image = false;
    for (number, page) in (1..).zip(pdf.pages().iter()) {
        if only.is_some_and(|only| only != number) {
            continue;
        }
        // One page that the library trips over should not cost the others.
        let read = catch_unwind(AssertUnwindSafe(|| read_page(page, &cache)));
        let read = read.unwrap_or_else(|_| PageText {
            text: "[This page is damaged, and is left out.]\n".to_owned(),
            ..PageText::default()
        });
        text += &format!("[page {number}]\n{}", read.text);
        if read.needs_picture {
            summary.picture_pages.push(number);
        } else {
            has_image |= read.has_image;
        }
        if text.len() > TEXT_LIMIT || extent.end_in(&text).is_some() {
            break;
        }
    }
    summary.pages = Some(pdf.pages().len());
    summary.remarks = remarks(&pdf, has_image);
    Ok(text)
}

/// Page `number` as a PNG.
pub fn picture(file: Vec<u8>, number: usize) -> Result<Vec<u8>> {
    let pdf = open(file)?;
    let page = pdf.pages().get(number.saturating_sub(1));
    let page = page.context("there is no such page")?;
    let (width, height) = page.render_dimensions();
    let scale = LONGEST_SIDE as f32 / width.max(height);
    let pixmap = hayro::render(
        page,
        &RenderCache::new(),
        &InterpreterSettings::default(),
        &RenderSettings::default(),
        &PixmapSettings {
            x_scale: scale,
            y_scale: scale,
            bg_color: WHITE,
        },
    );
    let pixels = pixmap.data_as_u8_slice().to_vec();
    let image = RgbaImage::from_raw(pixmap.width().into(), pixmap.height().into(), pixels);
    let image = image.context("the page has no size")?;
    let mut png = Vec::new();
    image.write_to(&mut Cursor::new(&mut png), ImageFormat::Png)?;
    Ok(png)
}

/// The library tries the empty password, which opens a file that only restricts its use.
fn open(file: Vec<u8>) -> Result<Pdf> {
    match Pdf::new(file) {
        Ok(pdf) if pdf.pages().is_empty() => bail!("the PDF has no pages"),
        Ok(pdf) => Ok(pdf),
        Err(LoadPdfError::Decryption(cause)) => bail!("the PDF is encrypted: {cause}"),
        Err(other) => bail!("{other}"),
    }
}

fn read_page<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>) -> PageText {
    let drawn = glyphs::collect(page, cache);
    let mut text = layout::text(drawn.glyphs);
    let characters = text.chars().filter(|c| !c.is_whitespace()).count();
    let unknown = text.matches(char::REPLACEMENT_CHARACTER).count();
    let is_garbled = unknown * 10 > characters;
    if unknown * 2 > characters {
        text.retain(|character| character != char::REPLACEMENT_CHARACTER);
        text = text
            .lines()
            .filter(|line| !line.trim().is_empty())
            .fold(String::new(), |kept, line| kept + line + "\n");
    }

    let is_undecodable = page.raw().contains_key("Contents") && page.page_stream().is_none();
    let (note, needs_picture) = if is_undecodable {
        (
            Some("This page's content is damaged or empty".to_owned()),
            false,
        )
    } else if drawn.lacks_font {
        (
            Some("A font is damaged, so text may be missing".to_owned()),
            true,
        )
    } else if unknown > 0 {
        (
            Some(format!("{unknown} characters here have no known text")),
            is_garbled,
        )
    } else if characters == 0 && (drawn.has_image || drawn.has_path) {
        (
            Some("No text; this page is a scan or a drawing".to_owned()),
            true,
        )
    } else if characters == 0 {
        (Some("No text".to_owned()), false)
    } else if drawn.has_image && characters < FEW_CHARACTERS {
        (
            Some("This page has a picture and little text".to_owned()),
            true,
        )
    } else {
        (None, false)
    };
    if let Some(note) = note {
        text += &format!("[{note}.]\n");
    }
    let annotations = annotations::describe(page, &text);
    PageText {
        text: text + &annotations,
        needs_picture,
        has_image: drawn.has_image,
    }
}

fn remarks(pdf: &Pdf, has_image: bool) -> Vec<String> {
    let xref = pdf.xref();
    let catalog = xref.get::<Dict<'_>>(xref.root_id()).unwrap_or_default();
    let has = |section: &str, key: &str| {
        let section = catalog.get::<Dict<'_>>(section);
        section.is_some_and(|section| section.contains_key(key))
    };
    let remarks = [
        (
            has_image,
            "The PDF's pictures are left out. picture=true with a page shows that page.",
        ),
        (
            has("AcroForm", "XFA"),
            "The PDF holds an XFA form, whose own fields and answers are left out.",
        ),
        (
            has("Names", "EmbeddedFiles"),
            "Files that are attached to the PDF are left out.",
        ),
    ];
    remarks
        .into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, remark)| remark.to_owned())
        .collect()
}
