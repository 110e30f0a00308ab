//! Holding a reply back until its time.
//!
//! The server's own block timeout can be 100 ms late, so each held client has a timer. Whichever
//! comes first, the timer or a disconnect, takes the client off the list and unblocks it, so that
//! happens exactly once. No callback touches a key: during a failover that would end the server.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use redis_module::raw::{self, RedisModuleBlockedClient, RedisModuleTimerID};

use super::call::handler;
use super::{Call, Context};

type Reply = [i64; 3];

/// The timer and the reply of each held client, by the address of its handle.
type Held = BTreeMap<usize, (RedisModuleTimerID, Reply)>;

fn held() -> MutexGuard<'static, Held> {
    static HELD: Mutex<Held> = Mutex::new(BTreeMap::new());
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn waiting_clients() -> u64 {
    held().len() as u64
}

/// Frees the list. The server unloads no module that holds a client, so it is empty.
pub(super) fn release() {
    *held() = Held::new();
}

impl Call<'_> {
    /// Whether the reply can be held: not in a transaction or a script, for one.
    pub fn can_hold(&self) -> bool {
        !self.has_flag(
            raw::REDISMODULE_CTX_FLAGS_DENY_BLOCKING
                | raw::REDISMODULE_CTX_FLAGS_MULTI
                | raw::REDISMODULE_CTX_FLAGS_LUA,
        )
    }

    /// Sends `reply` in `millis`, and no sooner. If the server will not hold this client, it says
    /// so by returning `false`, and the call is still to be answered.
    pub fn hold_reply(&mut self, millis: i64, reply: Reply) -> bool {
        let answer = handler!(|call| {
            // SAFETY: the server calls this only for a client that `on_time` has unblocked, whose
            // private data is a `Reply` until `free_reply` runs.
            let reply = unsafe {
                let data = api!(RedisModule_GetBlockedClientPrivateData)(call.context);
                data.cast::<Reply>().as_ref()
            };
            call.reply_integers(reply.copied().unwrap_or_default());
            Ok(())
        });
        // SAFETY: the context is live. The handle stays so until it is unblocked, which only the
        // two callbacks do, and neither can run before this command returns.
        unsafe {
            let block = api!(RedisModule_BlockClient);
            let client = block(self.context, answer.0, None, Some(free_reply), 0);
            if client.is_null() {
                return false;
            }
            api!(RedisModule_SetDisconnectCallback)(client, Some(on_disconnect));
            let timer =
                api!(RedisModule_CreateTimer)(self.context, millis, Some(on_time), client.cast());
            held().insert(client.addr(), (timer, reply));
        }
        true
    }
}

unsafe extern "C" fn on_time(_: Context, client: *mut c_void) {
    let entry = held().remove(&client.addr());
    if let Some((_, reply)) = entry {
        let reply = Box::into_raw(Box::new(reply));
        // SAFETY: the client was on the list, so its handle has not been unblocked.
        unsafe { api!(RedisModule_UnblockClient)(client.cast(), reply.cast()) };
    }
}

/// Also runs when the client is killed, or is sent away because the server became a replica.
unsafe extern "C" fn on_disconnect(context: Context, client: *mut RedisModuleBlockedClient) {
    let entry = held().remove(&client.addr());
    if let Some((timer, _)) = entry {
        // SAFETY: the context is live, and the client was on the list, so its timer has not fired
        // and its handle has not been unblocked.
        unsafe {
            api!(RedisModule_StopTimer)(context, timer, ptr::null_mut());
            api!(RedisModule_UnblockClient)(client, ptr::null_mut())
        };
    }
}

unsafe extern "C" fn free_reply(_: Context, reply: *mut c_void) {
    if !reply.is_null() {
        // SAFETY: the server calls this once, with the box that `on_time` gave it.
        drop(unsafe { Box::from_raw(reply.cast::<Reply>()) });
    }
}
