//! A DNS server on loopback that knows TXT records, and can be made to say nothing.

use std::collections::HashMap;
use std::net::{SocketAddr, UdpSocket};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use mail_auth::hickory_resolver::proto::op::{Message, ResponseCode};
use mail_auth::hickory_resolver::proto::rr::rdata::TXT;
use mail_auth::hickory_resolver::proto::rr::{RData, Record, RecordType};

pub struct DnsServer {
    pub address: SocketAddr,
    zone: Arc<Mutex<Zone>>,
}

#[derive(Default)]
struct Zone {
    records: HashMap<String, String>,
    /// Names that end with this get no answer.
    stalled: Option<String>,
    asked: Vec<String>,
}

impl DnsServer {
    pub fn start() -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket
            .set_read_timeout(Some(Duration::from_secs(1)))
            .unwrap();
        let server = Self {
            address: socket.local_addr().unwrap(),
            zone: Arc::default(),
        };
        let zone = Arc::downgrade(&server.zone);
        std::thread::spawn(move || serve(&socket, &zone));
        server
    }

    pub fn publish(&self, name: &str, text: &str) {
        self.zone
            .lock()
            .unwrap()
            .records
            .insert(format!("{name}."), text.into());
    }

    /// `Some(".")` stalls everything.
    pub fn stall(&self, ending: Option<&str>) {
        self.zone.lock().unwrap().stalled = ending.map(str::to_owned);
    }

    /// The names asked for since the last call, other than the root.
    pub fn take_questions(&self) -> Vec<String> {
        let mut asked = std::mem::take(&mut self.zone.lock().unwrap().asked);
        asked.retain(|name| name != ".");
        asked
    }
}

fn serve(socket: &UdpSocket, zone: &Weak<Mutex<Zone>>) {
    let mut packet = [0; 1500];
    while let Some(zone) = zone.upgrade() {
        if let Ok((length, client)) = socket.recv_from(&mut packet)
            && let Ok(question) = Message::from_vec(&packet[..length])
            && let Some(answer) = zone.lock().unwrap().answer(question)
        {
            socket.send_to(&answer.to_vec().unwrap(), client).unwrap();
        }
    }
}

impl Zone {
    fn answer(&mut self, question: Message) -> Option<Message> {
        let query = question.queries.first()?.clone();
        let name = query.name().to_ascii().to_lowercase();
        self.asked.push(name.clone());
        if self
            .stalled
            .as_ref()
            .is_some_and(|ending| name.ends_with(ending))
        {
            return None;
        }
        let mut answer = question.into_response();
        answer.metadata.recursion_available = true;
        match self.records.get(&name) {
            Some(text) if query.query_type() == RecordType::TXT => {
                let text = RData::TXT(TXT::try_new([text.as_bytes()].into_iter()).unwrap());
                answer.add_answer(Record::from_rdata(query.name().clone(), 300, text));
            }
            Some(_) => {}
            None => answer.metadata.response_code = ResponseCode::NXDomain,
        }
        Some(answer)
    }
}
