//! Files that only their owner may read.

use std::{fs::File, io, path::Path};

/// Opens or makes the file. One that others could read is closed to them; a device or a pipe is left as it is.
pub(crate) fn append_to(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.create(true).append(true).open(path)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let about = file.metadata()?;
        // `/dev/stdout` may stand for a file that is the shell's.
        if about.is_file() && !path.starts_with("/dev") && about.permissions().mode() & 0o077 != 0 {
            file.set_permissions(PermissionsExt::from_mode(about.permissions().mode() & 0o700))?;
        }
    }
    Ok(file)
}
