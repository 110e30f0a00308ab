//! The keys of a call: opened once each, read in place, and written together with their replicas.

use std::{io, ptr, slice};

use arrayvec::ArrayVec;
use redis_module::raw::{self, RedisModuleKey};

use super::replicate::{self, Effect};
use super::{Access, Arg, Call, Context, ErrorReply, OK, options};

const READ: i32 = raw::REDISMODULE_READ as i32;
const WRITE: i32 = raw::REDISMODULE_WRITE as i32;

/// What a key holds.
pub enum Value<'k> {
    Missing,
    String(&'k [u8]),
    /// A string too short to be worth reading.
    ShortString,
    /// Another type, in words.
    Other(&'static str),
}

/// A change to a string.
pub struct Write<'a> {
    /// The length of the string of zeros that first takes the place of the value and its expiry.
    pub new_len: Option<usize>,
    /// Offsets, and the bytes to put there. An empty range is skipped.
    pub ranges: [(usize, &'a [u8]); 2],
    /// The Unix millisecond to expire at, if that changes.
    pub expiry: Option<i64>,
}

pub struct Key<'a> {
    context: Context,
    name: Arg<'a>,
    /// Null for a missing key that was opened for reading.
    handle: *mut RedisModuleKey,
    /// The server's number for the value's type. The crate's enum panics on ones that it lacks.
    holds: isize,
    writable: bool,
    changed: bool,
}

/// Up to `N` open keys. Two handles on one key would be a use after free, so the names are checked
/// to differ, and the call is borrowed so that it can open no others.
pub struct Keys<'c, 'a, const N: usize> {
    call: &'c mut Call<'a>,
    open: ArrayVec<Key<'a>, N>,
}

impl<'c, 'a, const N: usize> Keys<'c, 'a, N> {
    #[inline(always)]
    pub fn new(call: &'c mut Call<'a>) -> Self {
        Self {
            call,
            open: ArrayVec::new(),
        }
    }

    /// Opens the first `N` of `names`, in place of any keys that are open.
    #[inline(always)]
    pub fn open(
        &mut self,
        names: impl Iterator<Item = Arg<'a>> + Clone,
        access: Access,
    ) -> Result<&mut [Key<'a>], ErrorReply> {
        self.open.clear();
        let names = names.take(N);
        if N > 1 {
            let mut sorted: ArrayVec<&[u8], N> = names.clone().map(Arg::bytes).collect();
            sorted.sort_unstable_by(|a, b| a.len().cmp(&b.len()).then_with(|| a.cmp(b)));
            if !sorted.is_sorted_by(|a, b| a != b) {
                return Err(ErrorReply::new(
                    "ERR key is repeated: each key may be given once",
                ));
            }
        }
        let writable = access != Access::Read;
        if writable {
            replicate::check()?;
        }
        let (context, mode) = (
            self.call.context,
            if writable { READ | WRITE } else { READ },
        );
        for name in names {
            // SAFETY: the context and the name are live, and no other handle is on this key.
            // `KeyType` reports a null handle as empty.
            let (handle, holds) = unsafe {
                let handle = api!(RedisModule_OpenKey)(context, name.0, mode);
                (handle, api!(RedisModule_KeyType)(handle) as isize)
            };
            self.open.push(Key {
                context,
                name,
                handle,
                holds,
                writable,
                changed: false,
            });
        }
        Ok(&mut self.open)
    }
}

impl Key<'_> {
    /// What the key holds. The server re-encodes a short string to show it, so one shorter than
    /// `shortest` is left unread. The time taken does not depend on the value's size.
    #[inline(always)]
    pub fn value(&self, shortest: usize) -> Value<'_> {
        // SAFETY: the handle of a key that holds a string is open. The bytes stay put until they
        // are written, which takes `&mut self`: the first look re-encodes them if that is needed,
        // and a later one finds them so.
        unsafe {
            Value::Other(match self.holds {
                raw::REDISMODULE_KEYTYPE_STRING => {
                    let mut len = api!(RedisModule_ValueLength)(self.handle);
                    if len < shortest {
                        return Value::ShortString;
                    }
                    let start = api!(RedisModule_StringDMA)(self.handle, &mut len, READ);
                    return Value::String(slice::from_raw_parts(start.cast(), len));
                }
                raw::REDISMODULE_KEYTYPE_EMPTY => return Value::Missing,
                raw::REDISMODULE_KEYTYPE_LIST => "a list",
                raw::REDISMODULE_KEYTYPE_HASH => "a hash",
                raw::REDISMODULE_KEYTYPE_SET => "a set",
                raw::REDISMODULE_KEYTYPE_ZSET => "a sorted set",
                raw::REDISMODULE_KEYTYPE_STREAM => "a stream",
                raw::REDISMODULE_KEYTYPE_MODULE => "another module's type",
                _ => "a type other than a string",
            })
        }
    }

    /// The Unix millisecond that the key expires at.
    #[inline(always)]
    pub fn expiry(&self) -> Option<i64> {
        let exists = self.holds != raw::REDISMODULE_KEYTYPE_EMPTY;
        // SAFETY: the key has a value, and so an open handle. Redis 8.8 crashes without either.
        let at = exists.then(|| unsafe { api!(RedisModule_GetAbsExpire)(self.handle) });
        at.filter(|&at| at >= 0)
    }

    /// Whether the server would refuse a `SET` now for want of memory.
    pub fn memory_is_full(&self) -> bool {
        // The flag alone is too eager: a server that evicts sits right at its limit, and this
        // call's own allocations tip it over. So the server is asked to run an empty write under
        // its own rule (`M`), which goes by the memory at the start of the command.
        // SAFETY: the context and the name are live, and the arguments match the format. An empty
        // SETRANGE creates, changes and moves nothing, and no key expires within a command.
        unsafe {
            let flags = api!(RedisModule_GetContextFlags)(self.context).cast_unsigned();
            if flags & raw::REDISMODULE_CTX_FLAGS_OOM == 0 {
                return false;
            }
            let (command, format) = (c"SETRANGE".as_ptr(), c"Mscc".as_ptr());
            let (offset, nothing) = (c"0".as_ptr(), c"".as_ptr());
            let reply =
                api!(RedisModule_Call)(self.context, command, format, self.name.0, offset, nothing);
            if reply.is_null() {
                // A cluster's refusal is checked after memory. Anything else leaves the flag to
                // decide: the first releases of 7.0 do not know `M`.
                return io::Error::last_os_error().kind() != io::ErrorKind::PermissionDenied;
            }
            api!(RedisModule_FreeCallReply)(reply);
            false
        }
    }

    /// Changes a string or creates one, and replicates that.
    #[inline(always)]
    pub fn write(&mut self, write: Write) -> Result<(), ErrorReply> {
        self.begin_change()?;
        let (context, name, handle) = (self.context, self.name.0, self.handle);
        // SAFETY: the handle is open for writing, and `&mut self` ends every borrow of the old
        // bytes. The new ones are not used after `SetAbsExpire`, which may move them.
        unsafe {
            if let Some(len) = write.new_len {
                // A string that grows in place is given twice the room; a new one, just enough.
                if self.holds == raw::REDISMODULE_KEYTYPE_STRING {
                    api!(RedisModule_DeleteKey)(handle);
                    self.holds = raw::REDISMODULE_KEYTYPE_EMPTY;
                }
                succeeded(len > 0 && api!(RedisModule_StringTruncate)(handle, len) == OK)?;
                self.holds = raw::REDISMODULE_KEYTYPE_STRING;
            }
            let mut len = 0;
            let start = api!(RedisModule_StringDMA)(handle, &mut len, READ | WRITE);
            let fits = |(offset, bytes): &(usize, &[u8])| offset.saturating_add(bytes.len()) <= len;
            succeeded(!start.is_null() && len > 0 && write.ranges.iter().all(fits))?;

            let [(_, first), _] = write.ranges;
            let whole = write.new_len.is_some() || first.len() == len;
            for (offset, bytes) in write.ranges {
                if !bytes.is_empty() {
                    ptr::copy_nonoverlapping(bytes.as_ptr(), start.add(offset).cast(), bytes.len());
                    if !whole {
                        replicate::send(context, name, Effect::SetRange(offset, bytes))?;
                    }
                }
            }
            if whole {
                let value = slice::from_raw_parts(start.cast(), len);
                let effect = match (write.expiry, write.new_len) {
                    (Some(at), _) => Effect::SetExpiringAt(value, at),
                    (None, None) => Effect::SetKeepingExpiry(value),
                    (None, Some(_)) => Effect::Set(value),
                };
                replicate::send(context, name, effect)?;
            }
            if let Some(at) = write.expiry {
                succeeded(api!(RedisModule_SetAbsExpire)(handle, at) == OK)?;
                if !whole {
                    replicate::send(context, name, Effect::ExpireAt(at))?;
                }
            }
        }
        Ok(())
    }

    /// Deletes the key, and replicates that.
    pub fn delete(&mut self) -> Result<(), ErrorReply> {
        self.begin_change()?;
        // SAFETY: the handle is open for writing, and `&mut self` ends every borrow of the value.
        unsafe {
            api!(RedisModule_DeleteKey)(self.handle);
            self.holds = raw::REDISMODULE_KEYTYPE_EMPTY;
            replicate::send(self.context, self.name.0, Effect::Delete)
        }
    }

    #[inline(always)]
    fn begin_change(&mut self) -> Result<(), ErrorReply> {
        self.changed = self.writable;
        succeeded(self.writable)
    }
}

#[inline(always)]
fn succeeded(condition: bool) -> Result<(), ErrorReply> {
    if condition {
        Ok(())
    } else {
        Err(ErrorReply::new(
            "ERR internal error in module rl: a write was refused",
        ))
    }
}

impl Drop for Key<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the context is live, and the handle is closed only here. `CloseKey` takes null.
        unsafe {
            options::signal_on_close(self.context, self.changed);
            api!(RedisModule_CloseKey)(self.handle);
        }
    }
}
