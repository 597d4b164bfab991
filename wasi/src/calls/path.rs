//! Calls that make, remove, rename and link entries in a directory.
//!
//! cap-primitives resolves each path against the directory's handle and acts on the handle that it reaches. No check
//! comes apart from its use, so a link or rename made in between cannot lead outside.

use std::os::unix::ffi::OsStrExt;

use cap_primitives::fs::{self as sandbox, DirOptions, FollowSymlinks};

use super::Call;
use crate::errno::{Errno, Result};
use crate::rights::Rights;

/// Reads the lookup flags, which say whether a link in a path's last place is followed.
pub(super) fn follow_symlinks(lookup: u32) -> Result<FollowSymlinks> {
    match lookup {
        0 => Ok(FollowSymlinks::No),
        1 => Ok(FollowSymlinks::Yes),
        _ => Err(Errno::Invalid),
    }
}

impl Call<'_> {
    pub fn path_create_directory(&mut self, fd: u32, path: u32, length: u32) -> Result {
        let (directory, path) = self.beneath(fd, Rights::PATH_CREATE_DIRECTORY, path, length)?;
        Ok(sandbox::create_dir(directory, path, &DirOptions::new())?)
    }

    pub fn path_remove_directory(&mut self, fd: u32, path: u32, length: u32) -> Result {
        let (directory, path) = self.beneath(fd, Rights::PATH_REMOVE_DIRECTORY, path, length)?;
        Ok(sandbox::remove_dir(directory, path)?)
    }

    pub fn path_unlink_file(&mut self, fd: u32, path: u32, length: u32) -> Result {
        let (directory, path) = self.beneath(fd, Rights::PATH_UNLINK_FILE, path, length)?;
        Ok(sandbox::remove_file(directory, path)?)
    }

    pub fn path_rename(
        &mut self,
        old_fd: u32,
        old_path: u32,
        old_length: u32,
        new_fd: u32,
        new_path: u32,
        new_length: u32,
    ) -> Result {
        let (old_directory, old_path) = self.beneath(old_fd, Rights::PATH_RENAME_SOURCE, old_path, old_length)?;
        let (new_directory, new_path) = self.beneath(new_fd, Rights::PATH_RENAME_TARGET, new_path, new_length)?;
        Ok(sandbox::rename(old_directory, old_path, new_directory, new_path)?)
    }

    pub fn path_link(
        &mut self,
        old_fd: u32,
        lookup: u32,
        old_path: u32,
        old_length: u32,
        new_fd: u32,
        new_path: u32,
        new_length: u32,
    ) -> Result {
        // The kernel would follow the link with no regard for the folder.
        if follow_symlinks(lookup)? == FollowSymlinks::Yes {
            return Err(Errno::Invalid);
        }
        let (old_directory, old_path) = self.beneath(old_fd, Rights::PATH_LINK_SOURCE, old_path, old_length)?;
        let (new_directory, new_path) = self.beneath(new_fd, Rights::PATH_LINK_TARGET, new_path, new_length)?;
        Ok(sandbox::hard_link(old_directory, old_path, new_directory, new_path)?)
    }

    pub fn path_symlink(&mut self, target: u32, target_length: u32, fd: u32, path: u32, length: u32) -> Result {
        let (directory, path) = self.beneath(fd, Rights::PATH_SYMLINK, path, length)?;
        Ok(sandbox::symlink(self.memory.path(target, target_length)?, directory, path)?)
    }

    pub fn path_readlink(
        &mut self,
        fd: u32,
        path: u32,
        length: u32,
        buffer: u32,
        capacity: u32,
        size_out: u32,
    ) -> Result {
        let (directory, path) = self.beneath(fd, Rights::PATH_READLINK, path, length)?;
        let target = sandbox::read_link_contents(directory, path)?;
        let size = self.memory.write_truncated(buffer, capacity, target.as_os_str().as_bytes())?;
        self.memory.write_size(size_out, size)
    }
}
