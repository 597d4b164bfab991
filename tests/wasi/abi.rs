//! WASI's signatures and constants, written down apart from the implementation so that each checks the other.

/// Every call that returns an error number, with its parameters: `i` for an i32 and `I` for an i64.
pub const CALLS: &str = "
    args_get:ii args_sizes_get:ii environ_get:ii environ_sizes_get:ii clock_res_get:ii clock_time_get:iIi
    fd_advise:iIIi fd_allocate:iII fd_close:i fd_datasync:i fd_fdstat_get:ii fd_fdstat_set_flags:ii
    fd_fdstat_set_rights:iII fd_filestat_get:ii fd_filestat_set_size:iI fd_filestat_set_times:iIIi fd_pread:iiiIi
    fd_prestat_get:ii fd_prestat_dir_name:iii fd_pwrite:iiiIi fd_read:iiii fd_readdir:iiiIi fd_renumber:ii
    fd_seek:iIii fd_sync:i fd_tell:ii fd_write:iiii path_create_directory:iii path_filestat_get:iiiii
    path_filestat_set_times:iiiiIIi path_link:iiiiiii path_open:iiiiiIIii path_readlink:iiiiii
    path_remove_directory:iii path_rename:iiiiii path_symlink:iiiii path_unlink_file:iii poll_oneoff:iiii
    proc_raise:i sched_yield: random_get:ii sock_accept:iii sock_recv:iiiiii sock_send:iiiii sock_shutdown:ii";

pub const SUCCESS: u16 = 0;
pub const AGAIN: u16 = 6;
pub const BADF: u16 = 8;
pub const EXIST: u16 = 20;
pub const FAULT: u16 = 21;
pub const INVAL: u16 = 28;
pub const ISDIR: u16 = 31;
pub const LOOP: u16 = 32;
pub const NAMETOOLONG: u16 = 37;
pub const NOENT: u16 = 44;
pub const NOTDIR: u16 = 54;
pub const NOTEMPTY: u16 = 55;
pub const NOTSOCK: u16 = 57;
pub const NOTSUP: u16 = 58;
pub const PERM: u16 = 63;
pub const SPIPE: u16 = 70;
pub const NOTCAPABLE: u16 = 76;

pub const FOLLOW: u64 = 1;

pub const CREATE: u64 = 1;
pub const DIRECTORY: u64 = 2;
pub const EXCLUSIVE: u64 = 4;
pub const TRUNCATE: u64 = 8;

pub const APPEND: u64 = 1;
pub const NONBLOCK: u64 = 4;

pub const READ: u64 = 1 << 1;
pub const WRITE: u64 = 1 << 6;
pub const PATH_OPEN: u64 = 1 << 13;

pub const REALTIME: u64 = 0;
pub const MONOTONIC: u64 = 1;
pub const PROCESS_TIME: u64 = 2;
