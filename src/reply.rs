//! A successful result: a head line of `key=value` pairs, a body, and perhaps an image and notices.

use std::fmt::Display;
use std::path::Path;

use crate::text;

/// What a tool gives a caller when it succeeds.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    fields: Vec<(&'static str, String)>,
    /// A `cwd` or `path`, which comes last because it may hold spaces.
    path: Option<(&'static str, String)>,
    /// The head that another machine gave, which follows this one's own.
    pub far_head: String,
    pub body: String,
    pub image: Option<Image>,
    /// Those after the first.
    pub further_images: Vec<Image>,
    pub notices: Vec<String>,
}

/// A picture in a result.
#[derive(Clone, Debug)]
pub struct Image {
    pub base64: String,
    pub mime_type: &'static str,
}

impl Reply {
    pub fn new(body: impl Into<String>) -> Self {
        Self {
            body: body.into(),
            ..Self::default()
        }
    }

    /// `value` has no spaces.
    pub fn with(mut self, key: &'static str, value: impl Display) -> Self {
        self.fields.push((key, value.to_string()));
        self
    }

    pub fn with_some(self, key: &'static str, value: Option<impl Display>) -> Self {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    /// `key=true`, or nothing.
    pub fn flag(self, key: &'static str, is_set: bool) -> Self {
        self.with_some(key, is_set.then_some(true))
    }

    pub fn at(self, key: &'static str, path: &Path) -> Self {
        Self {
            path: Some((key, text::one_line(&path.to_string_lossy()))),
            ..self
        }
    }

    pub fn showing(self, image: Option<Image>) -> Self {
        Self { image, ..self }
    }

    pub fn add_image(&mut self, image: Image) {
        if self.image.is_none() {
            self.image = Some(image);
        } else {
            self.further_images.push(image);
        }
    }

    pub fn noting(self, notices: Vec<String>) -> Self {
        Self { notices, ..self }
    }

    pub fn field(&self, key: &str) -> Option<&str> {
        self.fields
            .iter()
            .find(|(own, _)| *own == key)
            .map(|(_, value)| value.as_str())
    }

    /// The head's path, if it has that key.
    pub fn location(&self, key: &str) -> Option<&str> {
        let (own, path) = self.path.as_ref()?;
        (*own == key).then_some(path.as_str())
    }

    /// The head without its path, for the audit log.
    pub fn outcome(&self) -> String {
        if self.fields.is_empty() {
            "ok".to_owned()
        } else {
            let is_path = |word: &&str| word.starts_with("cwd=") || word.starts_with("path=");
            let far_fields = self
                .far_head
                .split_whitespace()
                .take_while(|word| !is_path(word));
            far_fields.fold(pairs(self.fields.iter()), |head, field| head + " " + field)
        }
    }

    pub fn text(&self) -> String {
        let mut head = pairs(self.fields.iter().chain(&self.path));
        if !self.far_head.is_empty() {
            head = format!("{head} {}", self.far_head);
        }
        if self.body.is_empty() {
            head
        } else {
            format!("{head}\n{}", self.body)
        }
    }
}

fn pairs<'a>(fields: impl Iterator<Item = &'a (&'static str, String)>) -> String {
    fields
        .map(|(key, value)| format!("{key}={value}"))
        .collect::<Vec<_>>()
        .join(" ")
}
