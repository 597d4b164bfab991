//! Defines the 46 imports of `wasi_snapshot_preview1`, and carries each from the engine to its implementation.

use skerry::{Caller, Error, Extern, Linker};

use crate::calls::Call;
use crate::context::WasiCtx;
use crate::errno;
use crate::memory::GuestMemory;

const MODULE: &str = "wasi_snapshot_preview1";

/// The guest called `proc_exit` with this status. It is the cause of the error that ends the outermost call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the guest exited with status {0}")]
pub struct ExitStatus(pub u32);

/// Defines all of WASI preview 1 in `linker`. `context` finds the [`WasiCtx`] in a store's data.
///
/// Fails if one of the names is already defined and the linker does not allow shadowing.
pub fn add_to_linker<T: 'static>(linker: &mut Linker<T>, context: fn(&mut T) -> &mut WasiCtx) -> skerry::Result<()> {
    // Each line defines an import that runs the method of `Call` with the same name, which gives the types.
    macro_rules! define {
        ($($name:ident($($param:ident),*);)*) => {$(
            linker.func_wrap(MODULE, stringify!($name), move |mut caller: Caller<'_, T>, $($param),*| {
                enter(&mut caller, context).map(|mut call| u32::from(errno::code(call.$name($($param),*))))
            })?;
        )*};
    }

    define! {
        args_get(pointers, buffer);
        args_sizes_get(count_out, size_out);
        clock_res_get(clock, resolution_out);
        clock_time_get(clock, precision, time_out);
        environ_get(pointers, buffer);
        environ_sizes_get(count_out, size_out);
        fd_advise(fd, offset, length, advice);
        fd_allocate(fd, offset, length);
        fd_close(fd);
        fd_datasync(fd);
        fd_fdstat_get(fd, stat_out);
        fd_fdstat_set_flags(fd, flags);
        fd_fdstat_set_rights(fd, rights, inheritable);
        fd_filestat_get(fd, stat_out);
        fd_filestat_set_size(fd, size);
        fd_filestat_set_times(fd, accessed, modified, flags);
        fd_pread(fd, iovecs, count, offset, size_out);
        fd_prestat_dir_name(fd, buffer, capacity);
        fd_prestat_get(fd, stat_out);
        fd_pwrite(fd, iovecs, count, offset, size_out);
        fd_read(fd, iovecs, count, size_out);
        fd_readdir(fd, buffer, capacity, cookie, size_out);
        fd_renumber(from, to);
        fd_seek(fd, offset, whence, position_out);
        fd_sync(fd);
        fd_tell(fd, position_out);
        fd_write(fd, iovecs, count, size_out);
        path_create_directory(fd, path, length);
        path_filestat_get(fd, lookup, path, length, stat_out);
        path_filestat_set_times(fd, lookup, path, length, accessed, modified, flags);
        path_link(old_fd, lookup, old_path, old_length, new_fd, new_path, new_length);
        path_open(fd, lookup, path, length, open_flags, rights, inheritable, fd_flags, fd_out);
        path_readlink(fd, path, length, buffer, capacity, size_out);
        path_remove_directory(fd, path, length);
        path_rename(old_fd, old_path, old_length, new_fd, new_path, new_length);
        path_symlink(target, target_length, fd, path, length);
        path_unlink_file(fd, path, length);
        poll_oneoff(subscriptions, events, count, count_out);
        proc_raise(signal);
        random_get(buffer, length);
        sched_yield();
        sock_accept(fd, flags, fd_out);
        sock_recv(fd, iovecs, count, flags, size_out, flags_out);
        sock_send(fd, iovecs, count, flags, size_out);
        sock_shutdown(fd, how);
    }
    linker
        .func_wrap(MODULE, "proc_exit", |status: u32| -> skerry::Result<()> { Err(Error::new(ExitStatus(status))) })?;
    Ok(())
}

/// Finds the caller's memory anew for each call, since several instances may share one context.
fn enter<'a, T: 'static>(
    caller: &'a mut Caller<'_, T>,
    context: fn(&mut T) -> &mut WasiCtx,
) -> skerry::Result<Call<'a>> {
    let Some(Extern::Memory(memory)) = caller.get_export("memory") else {
        return Err(Error::msg("a module that calls WASI must export its memory as \"memory\""));
    };
    let (bytes, data) = memory.data_and_store_mut(caller)?;
    Ok(Call { wasi: context(data), memory: GuestMemory(bytes) })
}
