//! Finding, opening and safely writing files.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Component, Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{At, Result};
use crate::ucf::Timestamp;

/// Where a writer streams a file. The type is concrete so that serde's many small writes are inlined.
pub type Sink<'a> = BufWriter<&'a mut dyn Write>;

/// Runs `produce` against a buffer in front of `out`, and flushes it.
pub fn buffered(
    out: &mut dyn Write,
    produce: impl FnOnce(&mut Sink) -> io::Result<()>,
) -> io::Result<()> {
    let mut sink = BufWriter::with_capacity(128 * 1024, out);
    produce(&mut sink)?;
    sink.flush()
}

/// A stream's text as UTF-8, without its byte order mark.
pub fn decoded<'a>(bytes: impl Read + Send + 'a) -> Box<dyn Read + Send + 'a> {
    Box::new(
        DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(bytes),
    )
}

/// Opens a text file, unpacking it if its name says that it is compressed.
pub fn open(path: &Path) -> Result<Box<dyn Read + Send>> {
    let file = File::open(path).at(path)?;
    let packed = || file.metadata().map(|metadata| metadata.len()).at(path);
    Ok(
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("zst" | "zstd") => decoded(Unpacking::new(
                packed()?,
                zstd::Decoder::new(file).at(path)?,
            )),
            Some("gz") => decoded(Unpacking::new(
                packed()?,
                flate2::read::MultiGzDecoder::new(file),
            )),
            _ => decoded(file),
        },
    )
}

/// A decompressor that stops at a size that no real log reaches. Those shrink some 5 to 50 times.
pub struct Unpacking<R>(io::Take<R>);

impl<R: Read> Unpacking<R> {
    const ALWAYS: u64 = 64 << 20;
    const RATIO: u64 = 1000;

    /// `unpacker` is reading `packed` bytes.
    pub fn new(packed: u64, unpacker: R) -> Self {
        Self(
            unpacker.take(
                packed
                    .saturating_mul(Self::RATIO)
                    .saturating_add(Self::ALWAYS),
            ),
        )
    }
}

impl<R: Read> Read for Unpacking<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.0.limit() == 0 {
            let reason = format!("it unpacks to over {} times its size", Self::RATIO);
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, reason));
        }
        self.0.read(buffer)
    }
}

/// A whole text file.
pub fn read_text(path: &Path) -> Result<String> {
    io::read_to_string(open(path)?).at(path)
}

/// Turns "not found" into `None`, and lets every other failure through.
pub fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(crate::Error::Io { source, .. })
            if matches!(
                source.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ) =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// Something in a folder.
pub struct Child {
    /// Its name.
    pub name: String,
    /// Its path.
    pub path: PathBuf,
    /// Whether it is a folder, or a link to one.
    pub is_folder: bool,
}

/// What a folder holds, hidden names aside. A missing folder holds nothing; an unreadable one is an error.
pub fn children(folder: &Path) -> Result<Vec<Child>> {
    let mut found = Vec::new();
    for entry in optional(fs::read_dir(folder).at(folder))?
        .into_iter()
        .flatten()
    {
        let entry = entry.at(folder)?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let path = entry.path();
        if !name.starts_with('.') {
            let kind = entry.file_type().at(&path)?;
            found.push(Child {
                name,
                is_folder: kind.is_dir() || kind.is_symlink() && path.is_dir(),
                path,
            });
        }
    }
    Ok(found)
}

/// Whether a name taken from a session stays inside the folder that it is joined to.
pub fn is_plain_name(name: &str) -> bool {
    !name.contains(['/', '\\', ':', '\0'])
        && matches!(
            Path::new(name).components().next(),
            Some(Component::Normal(_))
        )
}

/// The bytes of a file that a session refers to, if it really lies under `folder`, links resolved.
pub fn read_within(folder: &Path, path: &Path) -> Option<Vec<u8>> {
    let path = path.canonicalize().ok()?;
    (path.starts_with(folder.canonicalize().ok()?) && path.is_file())
        .then(|| fs::read(path).ok())?
}

/// When a file was last written.
pub fn modified(path: &Path) -> Option<Timestamp> {
    Some(fs::metadata(path).ok()?.modified().ok()?.into())
}

/// Creates a folder and its parents, for the owner only.
pub fn create_folder(path: &Path) -> Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).at(path)
}

/// Options that create a file for the owner only.
pub fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true);
    options
}

/// Makes the renames in a folder survive a power cut. Windows has no such call, and needs none.
pub fn sync_folder(path: &Path) -> Result<()> {
    if cfg!(unix) {
        File::open(path)
            .and_then(|folder| folder.sync_all())
            .at(path)
    } else {
        Ok(())
    }
}

/// Syncs and closes a file that has been written, with these permissions if any are given.
pub fn finish(file: File, permissions: Option<fs::Permissions>) -> io::Result<()> {
    if let Some(permissions) = permissions {
        file.set_permissions(permissions)?;
    }
    file.sync_all()
}

/// Removes each of these folders in turn, up to the first that is not empty.
pub fn remove_empty_folders<'a>(folders: impl Iterator<Item = &'a Path>) {
    for folder in folders {
        if fs::remove_dir(folder).is_err() {
            break;
        }
    }
}

/// A path, and then each that it leads to while it is a link. The last need not exist.
pub fn link_chain(path: &Path) -> impl Iterator<Item = PathBuf> {
    const MAX_LINKS: usize = 40;
    let next = |link: &PathBuf| {
        Some(
            dunce::canonicalize(link.parent()?)
                .ok()?
                .join(link.read_link().ok()?),
        )
    };
    std::iter::successors(Some(path.to_owned()), next).take(MAX_LINKS)
}

/// The file to write so that a link to it stays a link.
pub fn follow_links(path: &Path) -> PathBuf {
    link_chain(path).last().unwrap_or_else(|| path.into())
}

/// A file and all that lie under a folder, in the order of their names. A folder that cannot be entered is among
/// them, so that whoever opens them all meets its error.
pub fn with_folder(file: &Path, folder: &Path) -> Vec<PathBuf> {
    let found = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter();
    let inside = found.filter_map(|found| match found {
        Ok(found) => found.file_type().is_file().then(|| found.into_path()),
        Err(error) => {
            let is_closed = error.io_error()?.kind() == io::ErrorKind::PermissionDenied;
            error.path().filter(|_| is_closed).map(PathBuf::from)
        }
    });
    [file.to_owned()]
        .into_iter()
        .chain(inside.filter(|inside| inside != file))
        .collect()
}

/// Whether [`write_atomically`] may replace a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    /// Replace it.
    Replace,
    /// Fail.
    Keep,
}

/// Writes a file whole or not at all, for the owner only.
pub fn write_atomically(
    path: &Path,
    existing: Existing,
    produce: impl FnOnce(&mut Sink) -> io::Result<()>,
) -> Result<()> {
    write_as(path, existing, None, produce)
}

/// Copies a file with its permissions, whole or not at all.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let mut file = File::open(from).at(from)?;
    let permissions = file.metadata().at(from)?.permissions();
    write_as(to, Existing::Replace, Some(permissions), |out| {
        io::copy(&mut file, out).map(drop)
    })
}

fn write_as(
    path: &Path,
    existing: Existing,
    permissions: Option<fs::Permissions>,
    produce: impl FnOnce(&mut Sink) -> io::Result<()>,
) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    create_folder(folder)?;
    let (mut file, temporary) = tempfile::Builder::new()
        .prefix(".chatport-")
        .tempfile_in(folder)
        .at(folder)?
        .into_parts();
    super::background_writer::write(&mut file, produce).at(path)?;
    finish(file, permissions).at(path)?;
    let persisted = match existing {
        Existing::Replace => temporary.persist(path),
        Existing::Keep => temporary.persist_noclobber(path),
    };
    persisted.map_err(|failure| failure.error).at(path)?;
    sync_folder(folder)
}
