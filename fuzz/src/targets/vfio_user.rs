//! vfio-user messages to a served model, and the stream of its cable.

use std::io::{ErrorKind, IoSlice, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use models::Kind;
use rustix::event::EventfdFlags;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use serde::{Deserialize, Serialize};
use serve::Stepped;
use zerocopy::{FromBytes, IntoBytes};

use crate::input::{encode, file_of, steps, tagged};

const HEADER: usize = 16;
const MAX_FDS: usize = 20;
const REPLY: u32 = 0x01;
const ERROR: u32 = 0x20;

#[derive(Serialize, Deserialize)]
enum Step {
    /// A command and its body, under a header that is right.
    Request(u8, Vec<u8>, Fds),
    /// Any bytes. After them the stream may be out of step, so they end the input.
    Raw(Vec<u8>, Fds),
    Wire(Vec<u8>),
    Interrupt,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Fds {
    Memory(u8),
    Events(u8),
}

pub fn seeds() -> Vec<Vec<u8>> {
    let request =
        |command, words: &[u32], fds| Step::Request(command, words.as_bytes().into(), fds);
    let none = Fds::Memory(0);
    let session = encode(&[
        request(1, &[0], none),
        request(4, &[], none),
        request(5, &[32, 0, 0, 0, 0, 0, 0, 0], none),
        request(7, &[16, 0, 2, 0], none),
        request(2, &[32, 3, 0, 0, 0, 0, 0x4000, 0], Fds::Memory(1)),
        request(8, &[20, 0x24, 0, 0, 1], Fds::Events(1)),
        request(10, &[4, 0, 7, 4, 7], none),
        request(10, &[0xd0, 0, 0, 4, !0], none),
        request(9, &[8, 0, 0, 4], none),
        Step::Wire(vec![0, 0, 0, 2, 0xff, 0xff]),
        Step::Interrupt,
        request(3, &[24, 0, 0x1000, 0, 0x1000, 0], none),
        request(13, &[], none),
        Step::Raw([4 << 16, 16, 0, 0u32].as_bytes().into(), none),
    ]);
    Vec::from_iter((0..3).map(|chip| tagged(chip, &session)))
}

/// Returns whether there were requests, and each was carried out.
pub fn run(input: &[u8]) -> bool {
    let Some((&chip, input)) = input.split_first() else {
        return false;
    };
    let pair = || UnixStream::pair().expect("there are fds");
    let ((mut client, near), (mut cable, wire)) = (pair(), pair());
    let mut server = Stepped::new(Kind::ALL[usize::from(chip % 3)].build(1), near, wire);
    for stream in [&client, &cable] {
        stream.set_nonblocking(true).expect("it is a socket");
    }
    let memory = file_of(&[]);
    memory.set_len(0x1_0000).expect("there is memory");
    let event = rustix::event::eventfd(0, EventfdFlags::NONBLOCK).expect("there are fds");
    let fds = |fds| match fds {
        Fds::Memory(count) => vec![memory.as_fd(); usize::from(count) % MAX_FDS],
        Fds::Events(count) => vec![event.as_fd(); usize::from(count) % MAX_FDS],
    };
    let mut were_done = None;
    for (id, step) in (0..).zip(steps(input)) {
        match step {
            Step::Request(command, body, with) => {
                let name = id & 0xffff | u32::from(command) << 16;
                let header = [name, (HEADER + body.len()) as u32, 0, 0];
                send(&client, &[header.as_bytes(), &body].concat(), &fds(with));
                assert!(server.step(), "a whole request ends the connection");
                *were_done.get_or_insert(true) &= take_reply(&mut client, name);
            }
            Step::Raw(bytes, with) => {
                send(&client, &bytes, &fds(with));
                (0..=bytes.len() / HEADER).all(|_| server.step());
                break;
            }
            Step::Wire(bytes) => _ = (cable.write(&bytes), server.step()),
            Step::Interrupt => _ = (rustix::io::write(&event, 1u64.as_bytes()), server.step()),
        }
    }
    were_done == Some(true)
}

fn send(stream: &UnixStream, bytes: &[u8], fds: &[BorrowedFd<'_>]) {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    assert!(fds.is_empty() || ancillary.push(SendAncillaryMessage::ScmRights(fds)));
    let sent = rustix::net::sendmsg(
        stream,
        &[IoSlice::new(bytes)],
        &mut ancillary,
        SendFlags::empty(),
    );
    assert_eq!(sent, Ok(bytes.len()));
}

/// A request has one reply, which names it. Returns whether that tells of success.
fn take_reply(client: &mut UnixStream, name: u32) -> bool {
    let mut reply = Vec::new();
    let end = client.read_to_end(&mut reply).map_err(|cause| cause.kind());
    assert_eq!(end, Err(ErrorKind::WouldBlock));
    let ([named, size, flags, errno], _) = <[u32; 4]>::read_from_prefix(&reply).expect("a reply");
    assert_eq!((named, size as usize), (name, reply.len()));
    assert_eq!(flags, if errno == 0 { REPLY } else { REPLY | ERROR });
    errno == 0
}
