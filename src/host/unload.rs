//! Making it safe to unload the module.
//!
//! The server frees a module's commands but keeps pointing at them: as each client's last command,
//! in open transactions, in pipelines that it has read ahead, and by name in ACL rules. Its next use
//! of one of those crashes it.

use std::ffi::{CStr, CString};
use std::slice;

use redis_module::raw;

use super::Context;

/// Closes the connections that may still point at one of `commands`, and returns how many. If
/// something else does, it closes none and says what to do.
///
/// # Safety
/// `context` must be live.
pub(super) unsafe fn prepare(context: Context, commands: &[&CStr]) -> Result<usize, &'static str> {
    // SAFETY: the caller vouches for the context.
    let ask = |command, words: &[&str]| unsafe { ask(context, command, words) };
    let ours = |name: &str| commands.iter().any(|c| c.to_bytes() == name.as_bytes());

    let clients = ask(c"CLIENT", &["LIST"]).ok_or("CLIENT is renamed; restart the server")?;
    // SAFETY: the caller vouches for the context.
    let flags = unsafe { api!(RedisModule_GetContextFlags)(context) }.cast_unsigned();
    let in_transaction = flags & raw::REDISMODULE_CTX_FLAGS_MULTI != 0;
    if !in_transaction && !clients.contains(" cmd=module|unload ") {
        // The server is shutting down, or undoing a load: nothing will use a freed command.
        return Ok(0);
    }

    let users = ask(c"ACL", &["LIST"]).unwrap_or_default();
    let words = users.split([' ', '(', ')', '|', '\r']);
    if words
        .filter_map(|word| word.strip_prefix(['+', '-']))
        .any(ours)
    {
        return Err("an ACL rule names one of the module's commands; remove the rule first");
    }

    // I/O threads read ahead at any time, so with them no client is known to be safe.
    let threaded = ask(c"CONFIG", &["GET", "io-threads"]).is_none_or(|n| !n.ends_with("\n1\r\n"));
    let (mut at_risk, mut executing) = (Vec::new(), 0);
    for client in clients.lines() {
        let field = |name| client.split(' ').find_map(|word| word.strip_prefix(name));
        let queued = field("multi=").is_some_and(|count| !["-1", "0"].contains(&count));
        let flagged = |any: [char; 2]| field("flags=").is_some_and(|flags| flags.contains(any));
        let (replicates, held_up) = (flagged(['S', 'M']), flagged(['b', 'u']));
        match field("cmd=").unwrap_or_default() {
            "exec" | "module|unload" if queued => executing += 1,
            "module|unload" | "module|loadex" | "shutdown" if !held_up => {}
            last if ours(last) || queued || (!replicates && (held_up || threaded)) => {
                at_risk.extend(field("id="));
            }
            _ => {}
        }
    }
    if executing > u32::from(in_transaction) {
        return Err("a paused client has a transaction waiting; end the pause first");
    }
    for id in &at_risk {
        ask(c"CLIENT", &["KILL", "ID", id]);
    }
    Ok(at_risk.len())
}

/// The reply to `command` with up to three `words`, as it is on the wire; `None` if the server has
/// no such command.
///
/// # Safety
/// `context` must be live.
unsafe fn ask(context: Context, command: &CStr, words: &[&str]) -> Option<String> {
    let format = CString::new("c".repeat(words.len().min(3))).ok()?;
    let word = |index| CString::new(words.get(index).copied().unwrap_or("")).unwrap_or_default();
    let [a, b, c] = [0, 1, 2].map(word);
    // SAFETY: the caller vouches for the context, and the format takes no more than the three C
    // strings. The reply's bytes are copied before it is freed.
    unsafe {
        let reply = api!(RedisModule_Call)(
            context,
            command.as_ptr(),
            format.as_ptr(),
            a.as_ptr(),
            b.as_ptr(),
            c.as_ptr(),
        );
        if reply.is_null() {
            return None;
        }
        let mut len = 0;
        let start = api!(RedisModule_CallReplyProto)(reply, &mut len);
        let text = String::from_utf8_lossy(slice::from_raw_parts(start.cast(), len)).into_owned();
        api!(RedisModule_FreeCallReply)(reply);
        Some(text)
    }
}
