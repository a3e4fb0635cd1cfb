//! Answers a confined program's DNS queries. A name that is not granted never leaves the machine.

use std::{
    io,
    net::{IpAddr, Ipv4Addr},
};

use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE, rdata::RData};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::relay::Relay;

/// For a name that only a proxy can resolve. The relay goes by the name, so any address does.
const STAND_IN: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
const SECONDS_TO_LIVE: u32 = 30;

pub(crate) async fn serve(relay: &Relay, mut program: TcpStream) -> io::Result<()> {
    loop {
        let mut query = vec![0; program.read_u16().await?.into()];
        program.read_exact(&mut query).await?;
        let reply = reply(relay, &query).await.map_err(io::Error::other)?;
        let length = u16::try_from(reply.len()).map_err(io::Error::other)?;
        program.write_all(&[&length.to_be_bytes(), &reply[..]].concat()).await?;
    }
}

async fn reply(relay: &Relay, query: &[u8]) -> simple_dns::Result<Vec<u8>> {
    let query = Packet::parse(query)?;
    let mut reply = Packet::new_reply(query.id());
    reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
    let Some(question) = query.questions.into_iter().next() else { return reply.build_bytes_vec() };
    let name = question.qname.to_string().to_lowercase();
    let (is_granted, wants_address) = (relay.web.has_host(&name), question.qtype == QTYPE::TYPE(TYPE::A));
    if !is_granted {
        *reply.rcode_mut() = RCODE::NameError;
    }
    match (is_granted, wants_address) {
        (true, true) => {
            let mut found = tokio::net::lookup_host((&*name, 0)).await.into_iter().flatten();
            let address =
                found.find_map(|found| if let IpAddr::V4(address) = found.ip() { Some(address) } else { None });
            let data = RData::A(address.unwrap_or(STAND_IN).into());
            reply.answers.push(ResourceRecord::new(question.qname.clone(), CLASS::IN, SECONDS_TO_LIVE, data));
        }
        (false, true) => relay.deny(&format!("https://{name}")),
        (_, false) => {}
    }
    reply.questions.push(question);
    reply.build_bytes_vec()
}
