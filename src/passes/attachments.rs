//! Images that the target takes stay images; every other attachment becomes text.

use imagesize::ImageType;

use crate::ucf::dialect::ImageLimits;
use crate::ucf::{File, Message, Note, Notes, Part, Session, Text};

pub(super) fn check(session: &mut Session, limits: &ImageLimits, notes: &mut Notes) {
    for message in &mut session.messages {
        let Message::Input(input) = message else {
            continue;
        };
        for part in &mut input.parts {
            if let Part::File(file) = part
                && let Err(reason) = check_image(file, limits)
            {
                *part = Part::Text(as_text(file, reason, notes));
            }
        }
    }
    for result in session.calls_mut().flat_map(|call| &mut call.result) {
        let mut texts = Vec::new();
        result.files.retain_mut(|file| {
            // Anthropic takes only text in a failed result.
            let verdict = if result.is_error {
                Err("the call failed")
            } else {
                check_image(file, limits)
            };
            verdict
                .map_err(|reason| texts.push(as_text(file, reason, notes)))
                .is_ok()
        });
        if !texts.is_empty() {
            let output = Some(&result.text).filter(|text| !text.is_empty());
            result.text = Text::join(output.into_iter().chain(&texts), "\n").into_owned();
        }
    }
}

/// Sets the true type and size, since providers refuse an image that is not what it claims to be.
fn check_image(file: &mut File, limits: &ImageLimits) -> Result<(), &'static str> {
    if file
        .data
        .as_ref()
        .ok_or("the source does not hold its bytes")?
        .len()
        > limits.max_base64
    {
        return Err("it is too large for this agent");
    }
    let bytes = file.bytes().ok_or("its bytes are damaged")?;
    let ends_with = |mark: &[u8]| memchr::memmem::rfind(&bytes, mark).is_some();
    let (media_type, is_whole) = match imagesize::image_type(&bytes) {
        Ok(ImageType::Png) => ("image/png", ends_with(b"IEND")),
        Ok(ImageType::Jpeg) => ("image/jpeg", ends_with(b"\xFF\xD9")),
        Ok(ImageType::Gif) => ("image/gif", true),
        Ok(ImageType::Webp) => ("image/webp", true),
        _ => ("", true),
    };
    if !limits.media_types.contains(&media_type) {
        return Err("this agent does not take its format");
    }
    let size = imagesize::blob_size(&bytes)
        .ok()
        .filter(|_| is_whole)
        .ok_or("its bytes are damaged")?;
    let [width, height] =
        [size.width, size.height].map(|side| u32::try_from(side).unwrap_or(u32::MAX));
    let sides = limits.min_side..=limits.max_side;
    if !sides.contains(&width)
        || !sides.contains(&height)
        || width.saturating_mul(height) < limits.min_area
    {
        return Err("this agent does not take an image of its size");
    }
    (file.media_type, file.pixels) = (Some(media_type.into()), Some((width, height)));
    Ok(())
}

fn as_text(file: &File, reason: &str, notes: &mut Notes) -> Text {
    match file.text() {
        Some(content) => content.wrapped(&format!("[Attached: {}]\n", file.label()), ""),
        None => {
            notes.add(Note::AttachmentReplaced);
            format!("[The attachment {} is left out: {reason}.]", file.label()).into()
        }
    }
}
