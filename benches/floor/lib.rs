//! A module whose commands do nothing but reply: the least that any module command can cost.
//!
//! `FLOOR.X` takes the arguments of `RL.X`, and gives a reply of the same shape.

#[allow(dead_code, unused_imports)]
#[path = "../../src/host/mod.rs"]
mod host;

use std::ffi::CStr;

use host::{Access, Call, Command, ErrorReply, Handler, Keyed, Module, handler};

const NOW: i64 = 1_830_297_600_000;

fn integers<const N: usize>(call: &Call, values: [i64; N]) -> Result<(), ErrorReply> {
    call.reply_integers(values);
    Ok(())
}

fn rows(call: &Call) -> Result<(), ErrorReply> {
    let limits = call.args().len() / 3;
    call.reply_array(5);
    [1, 999, 0, NOW]
        .into_iter()
        .for_each(|value| call.reply_integer(value));
    call.reply_array(limits);
    (0..limits).try_for_each(|_| integers(call, [1, 1000, 999, 0, 60_000]))
}

fn headers(call: &Call) -> Result<(), ErrorReply> {
    call.reply_array(4);
    call.reply_integer(200);
    call.reply_array(3);
    for name in [
        "X-RateLimit-Limit",
        "X-RateLimit-Remaining",
        "X-RateLimit-Reset",
    ] {
        call.reply_array(2);
        call.reply_bytes(name.as_bytes());
        call.reply_bytes(b"1000000");
    }
    call.reply_integer(0);
    call.reply_integer(NOW);
    Ok(())
}

fn one(call: &Call) -> Result<(), ErrorReply> {
    call.reply_integer(1);
    Ok(())
}

const fn command(name: &'static CStr, handler: Handler) -> Command {
    Command {
        name,
        summary: c"Replies.",
        complexity: c"O(1)",
        arity: -2,
        keys: Keyed::First(Access::Update),
        params: &[],
        handler,
    }
}

const THREE: Handler = handler!(|call| integers(call, [1, 999, 0]));

static COMMANDS: &[Command] = &[
    command(c"floor.tokenbucket", THREE),
    command(c"floor.leakybucket", THREE),
    command(c"floor.sliding", THREE),
    command(c"floor.slidingcounter", THREE),
    command(c"floor.fixed", THREE),
    command(c"floor.lease", THREE),
    command(
        c"floor.throttle",
        handler!(|call| integers(call, [0, 1000, 999, -1, 60])),
    ),
    command(c"floor.all", handler!(|call| rows(call))),
    command(c"floor.peek", handler!(|call| rows(call))),
    command(c"floor.http", handler!(|call| headers(call))),
    command(c"floor.settle", handler!(|call| integers(call, [999]))),
    command(c"floor.release", handler!(|call| one(call))),
    command(c"floor.reset", handler!(|call| one(call))),
    command(c"floor.ban", handler!(|call| one(call))),
];

static MODULE: Module = Module {
    name: c"floor",
    version: 1,
    category: c"floor",
    start: |_| Ok(COMMANDS.iter().collect()),
    info: |_| {},
};

host::export_module!(MODULE);
