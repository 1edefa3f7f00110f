//! Gives a new file the access control list (ACL) of the file that it replaces.

use std::io;
use std::os::windows::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{ERROR_SUCCESS, LocalFree, WIN32_ERROR};
use windows_sys::Win32::Security::Authorization::{
    GetNamedSecurityInfoW, SE_FILE_OBJECT, SetNamedSecurityInfoW,
};
use windows_sys::Win32::Security::{
    ACL, DACL_SECURITY_INFORMATION, GetSecurityDescriptorControl,
    PROTECTED_DACL_SECURITY_INFORMATION, PSECURITY_DESCRIPTOR, SE_DACL_PROTECTED,
    UNPROTECTED_DACL_SECURITY_INFORMATION,
};

/// Fails only where `to` would be open to people whom `from` shuts out by not inheriting from its
/// folder. Some drives have no ACLs, and some shares let nobody set one.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let Ok(acl) = Acl::of(from) else { return Ok(()) };
    let outcome = acl.give_to(to);
    if acl.inherits() { Ok(()) } else { outcome }
}

struct Acl {
    /// Allocated by Windows, and freed on drop.
    descriptor: PSECURITY_DESCRIPTOR,
    /// Points into `descriptor`.
    entries: *mut ACL,
}

impl Acl {
    fn of(path: &Path) -> io::Result<Self> {
        let mut acl = Self { descriptor: null_mut(), entries: null_mut() };
        // SAFETY: the name ends in a zero and outlives the call, and the outputs are valid or null.
        check(unsafe {
            GetNamedSecurityInfoW(
                wide(path).as_ptr(),
                SE_FILE_OBJECT,
                DACL_SECURITY_INFORMATION,
                null_mut(),
                null_mut(),
                &mut acl.entries,
                null_mut(),
                &mut acl.descriptor,
            )
        })?;
        Ok(acl)
    }

    fn inherits(&self) -> bool {
        let mut control = 0;
        let mut revision = 0;
        // SAFETY: the descriptor came from Windows, and is not freed yet.
        unsafe { GetSecurityDescriptorControl(self.descriptor, &mut control, &mut revision) };
        control & SE_DACL_PROTECTED == 0
    }

    fn give_to(&self, path: &Path) -> io::Result<()> {
        let inheritance = if self.inherits() {
            UNPROTECTED_DACL_SECURITY_INFORMATION
        } else {
            PROTECTED_DACL_SECURITY_INFORMATION
        };
        // SAFETY: the name ends in a zero and outlives the call, and the entries are not freed yet.
        check(unsafe {
            SetNamedSecurityInfoW(
                wide(path).as_ptr(),
                SE_FILE_OBJECT,
                DACL_SECURITY_INFORMATION | inheritance,
                null_mut(),
                null_mut(),
                self.entries,
                null(),
            )
        })
    }
}

impl Drop for Acl {
    fn drop(&mut self) {
        // SAFETY: the descriptor is null or came from Windows, and nothing else frees it.
        unsafe { LocalFree(self.descriptor) };
    }
}

fn wide(path: &Path) -> Vec<u16> {
    path.as_os_str().encode_wide().chain([0]).collect()
}

fn check(code: WIN32_ERROR) -> io::Result<()> {
    if code == ERROR_SUCCESS { Ok(()) } else { Err(io::Error::from_raw_os_error(code as i32)) }
}

#[cfg(test)]
mod tests {
    use windows_sys::Win32::Security::Authorization::ConvertStringSecurityDescriptorToSecurityDescriptorW;
    use windows_sys::Win32::Security::GetSecurityDescriptorDacl;

    use super::*;
    use crate::base::fs::StagedFile;

    fn parse(text: &str) -> Acl {
        let mut acl = Acl { descriptor: null_mut(), entries: null_mut() };
        let mut present = 0;
        let mut defaulted = 0;
        // SAFETY: the text ends in a zero, and the descriptor is read only once it is made.
        unsafe {
            let parsed = ConvertStringSecurityDescriptorToSecurityDescriptorW(
                wide(Path::new(text)).as_ptr(),
                1,
                &mut acl.descriptor,
                null_mut(),
            );
            assert_ne!(parsed, 0);
            GetSecurityDescriptorDacl(
                acl.descriptor,
                &mut present,
                &mut acl.entries,
                &mut defaulted,
            );
        }
        acl
    }

    fn bytes_of(path: &Path) -> Vec<u8> {
        let acl = Acl::of(path).unwrap();
        // SAFETY: an ACL starts with its size in bytes.
        unsafe { std::slice::from_raw_parts(acl.entries.cast(), (*acl.entries).AclSize.into()) }
            .to_vec()
    }

    #[test]
    fn a_replaced_file_keeps_its_acl() {
        let folder = tempfile::tempdir().unwrap();
        let config = folder.path().join("opencode.json");
        std::fs::write(&config, "old").unwrap();
        let inherited = bytes_of(&config);
        // Nothing is inherited, and everyone has full access.
        parse("D:P(A;;FA;;;WD)").give_to(&config).unwrap();
        let chosen = bytes_of(&config);
        assert_ne!(chosen, inherited);

        StagedFile::write(&config, b"new").unwrap().commit().unwrap();
        assert_eq!(bytes_of(&config), chosen);
    }
}
