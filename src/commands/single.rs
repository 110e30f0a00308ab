//! The one-limit commands: `RL.TOKENBUCKET` to `RL.LEASE`.

use arrayvec::ArrayVec;

use super::error::Error;
use super::transact::{Limit, decide};
use crate::host::{Call, ErrorReply};
use crate::limiter::{Algorithm, Intent, Row, Shape, Wait};
use crate::syntax::read_arguments;

#[inline(always)]
pub fn run(call: &mut Call, algorithm: Algorithm) -> Result<(), ErrorReply> {
    let [key, arguments @ ..] = call.args() else {
        return Err(Error::arity("a key and a limit").into());
    };
    let mut limits = [Limit::new(*key)];
    let [Limit { rule, ask, .. }] = &mut limits;
    *ask = read_arguments(rule, algorithm, arguments.iter().map(|arg| arg.bytes()))?;
    if let Shape::Leases(_, None) = rule.shape {
        return Err(Error::lease_without_id().into());
    }
    let block = rule.options.block;
    if block && !call.can_hold() {
        rule.options.max_wait = Some(0);
    }

    let mut rows = ArrayVec::<Row, 1>::new();
    let (admission, ()) = decide(call, &limits, Intent::Charge, &mut rows, |_, _| ())?;

    let (granted, remaining) = (
        admission.granted.cast_signed(),
        admission.remaining.cast_signed(),
    );
    let queued = admission.allowed && admission.wait != Wait::NONE;
    let wait = admission.wait.millis();
    if !(block && queued && call.hold_reply(wait, [granted, remaining, 0])) {
        call.reply_integers([granted, remaining, wait]);
    }
    Ok(())
}
