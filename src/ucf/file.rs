//! Images and other attachments.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::Text;

/// An attachment. In a session that a writer receives, it is always a checked image within the target's limits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct File {
    /// Its name, path or address.
    pub name: Option<String>,
    /// Such as `image/png`.
    pub media_type: Option<String>,
    /// Its bytes in base64, if the source has them.
    pub data: Option<Text>,
    /// Its content, if it is text.
    pub content: Option<Text>,
    /// An image's width and height, once checked.
    pub pixels: Option<(u32, u32)>,
}

impl File {
    /// A file of bytes that are already in base64.
    pub fn from_base64(media_type: impl Into<String>, data: Text) -> Self {
        Self {
            media_type: Some(media_type.into()),
            data: Some(data),
            ..Self::default()
        }
    }

    /// A file of these bytes.
    pub fn from_bytes(media_type: impl Into<String>, bytes: &[u8]) -> Self {
        Self::from_base64(
            media_type,
            Text::from_escaped(&[&BASE64_STANDARD.encode(bytes)]),
        )
    }

    /// The content of a `data:` URL. Any other URL is only named, never fetched.
    pub fn from_url(url: &Text) -> Self {
        match url
            .escaped()
            .strip_prefix("data:")
            .map(|rest| rest.split_once(";base64,"))
        {
            Some(Some((media_type, data))) => {
                Self::from_base64(media_type, Text::from_escaped(&[data]))
            }
            Some(None) => Self::default(),
            None => Self {
                name: Some(url.to_string()),
                ..Self::default()
            },
        }
    }

    /// Its media type, or the one for any bytes.
    pub fn media_type(&self) -> &str {
        self.media_type
            .as_deref()
            .unwrap_or("application/octet-stream")
    }

    /// Its bytes as a `data:` URL.
    pub fn url(&self) -> Option<Text> {
        Some(
            self.data
                .as_ref()?
                .wrapped(&format!("data:{};base64,", self.media_type()), ""),
        )
    }

    /// Its bytes, if it has any and they decode.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(self.data.as_ref()?.escaped()).ok()
    }

    /// Its content, if it is text: as recorded, or decoded from its bytes.
    pub fn text(&self) -> Option<Text> {
        let is_text =
            self.media_type().starts_with("text/") || self.media_type() == "application/json";
        self.content.clone().or_else(|| {
            Some(
                String::from_utf8(is_text.then(|| self.bytes())??)
                    .ok()?
                    .into(),
            )
        })
    }

    /// How to refer to it where it cannot be shown.
    pub fn label(&self) -> &str {
        self.name
            .as_deref()
            .or(self.media_type.as_deref())
            .unwrap_or("file")
    }
}
