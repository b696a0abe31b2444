//! Whether memory that a driver wants to load may be lent to a device.

use kern::{Violation, image, malloc, pages, thread};

const BAD_LOAD: &str = "dma/bad-load";

/// What is wrong with a buffer. Only a warning leaves it safe to load.
pub(crate) fn judge(address: usize, len: usize) -> Option<Violation> {
    let finding = |check, what: &str| {
        Violation::new(check, format!("a map is loaded with {what}")).here("loaded here")
    };
    // Linux and Windows forbid these, but FreeBSD does not.
    let unfit = |what| Some(finding("dma/unfit-memory", what).as_warning());
    if len == 0 {
        return unfit("no bytes");
    }
    if let Some(found) = malloc::locate(address) {
        let excess = len.saturating_sub(found.memory.end - address);
        let what = &found.what;
        let violation = match found.freed {
            Some(_) => finding("memory/use-after-free", &format!("{what} that was freed")),
            None if excess > 0 => finding(
                BAD_LOAD,
                &format!("{excess} bytes beyond the end of {what}"),
            ),
            None => return None,
        };
        return Some(found.cite(violation));
    }
    if thread::with_current(|thread| thread.stack().contains(&address)) {
        unfit("memory on the stack")
    } else if image::is_in_module(address) {
        unfit("the module's own code or static data")
    } else if pages::is_mapped(address, len) && !malloc::is_guarded(address) {
        unfit("memory that is from no malloc type or zone")
    } else {
        Some(finding(BAD_LOAD, "a null or wild pointer"))
    }
}
