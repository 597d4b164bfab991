//! What the engine asks of the operating system, apart from signals.

use std::io;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::LazyLock;

use rustix::mm::{self, Advice, MapFlags, MprotectFlags, MremapFlags, ProtFlags};

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// How many threads can run at once.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// Whether the kernel lets a program set the `gs` base itself, as Linux does from 5.9.
pub fn allows_setting_gs() -> bool {
    const HWCAP2_FSGSBASE: u64 = 2;
    // SAFETY: this only reads the auxiliary vector.
    unsafe { libc::getauxval(libc::AT_HWCAP2) & HWCAP2_FSGSBASE != 0 }
}

/// The lowest address of this thread's own stack, if it can be found.
pub fn host_stack_limit() -> Option<usize> {
    let mut attributes = std::mem::MaybeUninit::uninit();
    let (mut lowest, mut size) = (null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only once they have been filled in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        let status = libc::pthread_attr_getstack(attributes.as_ptr(), &mut lowest, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        (status == 0).then_some(lowest.addr())
    }
}

/// Private, zeroed address space. Memory is used only for the pages that are touched.
pub struct Mapping {
    start: *mut u8,
    size: usize,
}

impl Mapping {
    /// Reserves `size` bytes, none of them accessible.
    pub fn reserve(size: usize) -> io::Result<Mapping> {
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: the kernel picks an unused address.
        let start = unsafe { mm::mmap_anonymous(null_mut(), size, ProtFlags::empty(), flags) }?;
        Ok(Mapping { start: start.cast(), size })
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    pub fn contains(&self, address: usize) -> bool {
        address.wrapping_sub(self.start.addr()) < self.size
    }

    fn part(&self, range: &Range<usize>) -> *mut std::ffi::c_void {
        assert!(range.start <= range.end && range.end <= self.size);
        self.start.wrapping_add(range.start).cast()
    }

    /// Makes whole pages readable and writable.
    pub fn open(&self, range: Range<usize>) -> io::Result<()> {
        // SAFETY: the range is ours, and nothing loses access.
        Ok(unsafe { mm::mprotect(self.part(&range), range.len(), MprotectFlags::READ | MprotectFlags::WRITE) }?)
    }

    /// Makes whole pages inaccessible.
    ///
    /// # Safety
    /// Nothing may refer to them.
    pub unsafe fn close(&self, range: Range<usize>) -> io::Result<()> {
        // SAFETY: the range is ours, and the caller vouches that it is unused.
        Ok(unsafe { mm::mprotect(self.part(&range), range.len(), MprotectFlags::empty()) }?)
    }

    /// Enlarges a mapping that is open throughout. It may move.
    pub fn enlarge(&mut self, size: usize) -> io::Result<()> {
        // SAFETY: the mapping is ours and is borrowed exclusively, so no reference into it exists.
        self.start = unsafe { mm::mremap(self.start.cast(), self.size, size, MremapFlags::MAYMOVE) }?.cast();
        self.size = size;
        Ok(())
    }

    /// Asks for huge pages. It is only a hint.
    pub fn prefer_huge_pages(&self) {
        // SAFETY: this changes no contents.
        _ = unsafe { mm::madvise(self.start.cast(), self.size, Advice::LinuxHugepage) };
    }

    /// Gives the memory of whole pages back.
    ///
    /// # Safety
    /// Nothing may depend on their contents.
    pub unsafe fn discard(&self, range: Range<usize>) {
        // SAFETY: the range is ours, and the caller vouches for the contents.
        _ = unsafe { mm::madvise(self.part(&range), range.len(), Advice::LinuxDontNeed) };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and its owner has let go of it.
        _ = unsafe { mm::munmap(self.start.cast(), self.size) };
    }
}

/// The same pages mapped twice, writable at one address and executable at another, for the life of the process.
///
/// No page is ever both, and none changes its protection while code runs in it.
pub struct CodeViews {
    pub writable: usize,
    pub executable: usize,
}

impl CodeViews {
    pub fn map(size: usize) -> io::Result<CodeViews> {
        // SAFETY: the kernel picks unused addresses, and the calls that follow touch only those.
        unsafe {
            let writable = mm::mmap_anonymous(null_mut(), size, READ_WRITE, MapFlags::SHARED | MapFlags::NORESERVE)?;
            // Remapping zero bytes of a shared mapping makes a second view. A memfd would hide the code from `perf`.
            let executable = mm::mremap(writable, 0, size, MremapFlags::MAYMOVE)?;
            mm::mprotect(executable, size, MprotectFlags::READ | MprotectFlags::EXEC)?;
            // A forked child would otherwise share these pages, and write its code over ours.
            mm::madvise(writable, size, Advice::LinuxDontFork)?;
            mm::madvise(executable, size, Advice::LinuxDontFork)?;
            Ok(CodeViews { writable: writable.expose_provenance(), executable: executable.expose_provenance() })
        }
    }

    /// Gives the memory of whole pages back.
    ///
    /// # Safety
    /// `range` must be within the views, and no code in it may run again.
    pub unsafe fn discard(&self, range: Range<usize>) {
        // SAFETY: the caller vouches for the range.
        _ = unsafe { mm::madvise((self.writable + range.start) as *mut _, range.len(), Advice::LinuxRemove) };
    }
}
