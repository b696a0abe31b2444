//! The names of a frame's fields, for saying where two frames differ.

use std::ops::Range;

const FCS_SIZE: usize = 4;

/// The most fields that are named after the first.
const OTHER_FIELDS: usize = 4;

type Layout = &'static [(&'static str, usize)];

const ADDRESSES: Layout = &[("Ethernet destination", 6), ("Ethernet source", 6)];
const TAG: Layout = &[("VLAN tag's type", 2), ("VLAN tag", 2)];
const IPV4: Layout = &[
    ("IPv4 version and header length", 1),
    ("IPv4 TOS", 1),
    ("IPv4 length", 2),
    ("IPv4 id", 2),
    ("IPv4 flags and fragment offset", 2),
    ("IPv4 TTL", 1),
    ("IPv4 protocol", 1),
    ("IPv4 checksum", 2),
    ("IPv4 source", 4),
    ("IPv4 destination", 4),
];
const IPV6: Layout = &[
    ("IPv6 class and flow label", 4),
    ("IPv6 payload length", 2),
    ("IPv6 next header", 1),
    ("IPv6 hop limit", 1),
    ("IPv6 source", 16),
    ("IPv6 destination", 16),
];
const TCP: Layout = &[
    ("TCP source port", 2),
    ("TCP destination port", 2),
    ("TCP sequence number", 4),
    ("TCP acknowledgement", 4),
    ("TCP data offset", 1),
    ("TCP flags", 1),
    ("TCP window", 2),
    ("TCP checksum", 2),
    ("TCP urgent pointer", 2),
];
const UDP: Layout = &[
    ("UDP source port", 2),
    ("UDP destination port", 2),
    ("UDP length", 2),
    ("UDP checksum", 2),
];

/// The header fields of a frame, as far as they go.
struct Fields<'a> {
    frame: &'a [u8],
    found: Vec<(&'static str, Range<usize>)>,
    end: usize,
}

impl<'a> Fields<'a> {
    fn of(frame: &'a [u8]) -> Self {
        let mut fields = Self {
            frame,
            found: Vec::new(),
            end: 0,
        };
        fields.dissect();
        fields
    }

    fn take(&mut self, layout: &[(&'static str, usize)]) -> Option<&'a [u8]> {
        let start = self.end;
        for &(name, len) in layout {
            self.frame.get(..self.end + len)?;
            self.found.push((name, self.end..self.end + len));
            self.end += len;
        }
        Some(&self.frame[start..self.end])
    }

    fn dissect(&mut self) -> Option<()> {
        self.take(ADDRESSES)?;
        while matches!(self.frame[self.end..], [0x81, 0x00, ..] | [0x88, 0xa8, ..]) {
            self.take(TAG)?;
        }
        let beyond_five_words = |words: u8| 4 * usize::from(words.saturating_sub(5));
        let protocol = match self.take(&[("ethertype", 2)])? {
            [0x08, 0x00] => {
                let ip = self.take(IPV4)?;
                self.take(&[("IPv4 options", beyond_five_words(ip[0] & 0xf))])?;
                // Only a first fragment has the next header.
                (ip[6] & 0x1f == 0 && ip[7] == 0).then_some(ip[9])?
            }
            [0x86, 0xdd] => {
                let mut next = self.take(IPV6)?[6];
                while let (0 | 43 | 60, [after, words, ..]) = (next, &self.frame[self.end..]) {
                    self.take(&[("IPv6 extension header", 8 + 8 * usize::from(*words))])?;
                    next = *after;
                }
                next
            }
            _ => return None,
        };
        match protocol {
            6 => {
                let offset = self.take(TCP)?[12] >> 4;
                self.take(&[("TCP options", beyond_five_words(offset))])
                    .map(drop)
            }
            17 => self.take(UDP).map(drop),
            _ => None,
        }
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .fold("0x".into(), |text, byte| text + &format!("{byte:02x}"))
}

/// Says how a frame differs from what it should be: in its length, and in which field first.
pub fn difference(expected: &[u8], frame: &[u8]) -> String {
    let (size, wanted) = (frame.len(), expected.len());
    let sizes = format!("it has {size} bytes, not {wanted}");
    let Some(at) = std::iter::zip(expected, frame).position(|(ours, theirs)| ours != theirs) else {
        return match size == wanted + FCS_SIZE {
            true => format!("{sizes}, as if its FCS were left on"),
            false => sizes,
        };
    };
    let Fields { found, end, .. } = Fields::of(expected);
    let (name, bytes) = match found.iter().find(|(_, bytes)| bytes.contains(&at)) {
        Some((name, bytes)) if bytes.end <= size => (format!("its {name}"), bytes.clone()),
        Some((name, _)) => (format!("part of its {name}"), at..at + 1),
        None => (format!("byte {} of its payload", at - end), at..at + 1),
    };
    let (is, should_be) = (hex(&frame[bytes.clone()]), hex(&expected[bytes.clone()]));
    let mut field = format!(
        "{name} (byte {} of {size}) is {is}, not {should_be}",
        bytes.start
    );
    let differs = |(_, later): &&(_, Range<usize>)| {
        later.start > at
            && frame
                .get(later.clone())
                .is_some_and(|it| *it != expected[later.clone()])
    };
    let others = Vec::from_iter(found.iter().filter(differs).map(|(name, _)| *name));
    // More than a few are another frame, or one that has slipped.
    if (1..=OTHER_FIELDS).contains(&others.len()) {
        field += &format!("; also wrong: {}", others.join(", "));
    }
    if size == wanted {
        field
    } else {
        format!("{sizes}, and {field}")
    }
}

#[cfg(test)]
mod tests {
    use etherparse::{PacketBuilder, VlanId};
    use rstest::rstest;

    use super::difference;

    fn tagged_udp6() -> Vec<u8> {
        let mut frame = Vec::new();
        let packet =
            PacketBuilder::ethernet2([2; 6], [4; 6]).single_vlan(VlanId::try_new(5).unwrap());
        packet
            .ipv6([1; 16], [2; 16], 64)
            .udp(7, 9)
            .write(&mut frame, &[0; 10])
            .unwrap();
        frame
    }

    #[rstest]
    #[case(15, "its VLAN tag (byte 14 of 76) is 0x0004, not 0x0005")]
    #[case(25, "its IPv6 hop limit (byte 25 of 76) is 0x41, not 0x40")]
    #[case(61, "its UDP destination port (byte 60 of 76) is 0x0008, not 0x0009")]
    #[case(70, "byte 4 of its payload (byte 70 of 76) is 0x01, not 0x00")]
    fn the_first_field_that_differs_is_named(#[case] at: usize, #[case] told: &str) {
        let mut frame = tagged_udp6();
        frame[at] ^= 1;
        frame[75] ^= 1;
        assert_eq!(difference(&tagged_udp6(), &frame), told);
    }

    #[test]
    fn a_few_later_fields_are_named_too() {
        let mut frame = tagged_udp6();
        [15, 23, 65].iter().for_each(|&at| frame[at] ^= 1);
        let told = difference(&tagged_udp6(), &frame);
        assert!(
            told.ends_with("also wrong: IPv6 payload length, UDP checksum"),
            "{told}"
        );
    }

    #[test]
    fn any_two_frames_can_be_compared() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let [mut ours, mut theirs] = [tagged_udp6(), tagged_udp6()];
            for frame in [&mut ours, &mut theirs] {
                frame[random.usize(..76)] = *random.choice(&[0, 6, 8, 60, 0x45, 0xff]).unwrap();
                frame.truncate(random.usize(..90));
            }
            assert!(difference(&ours, &theirs).contains("byte"));
        }
    }
}
