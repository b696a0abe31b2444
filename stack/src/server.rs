//! Answers the harness's requests, one at a time.

use std::io;
use std::os::unix::net::UnixStream;
use std::rc::Rc;

use control::framing;
use control::port::MAX_PORTS;
use control::stack::{Answer, Launch, Refusal, Reply, Request};
use kern::{fail_point, sysctl, time, violation};

use crate::deadline::Deadline;
use crate::loader::{self, Module, Shelf};
use crate::model::Model;
use crate::mount::Mount;
use crate::port::Port;
use crate::{evidence, fail_points, faults, services};

struct Server {
    shelf: Shelf,
    modules: Vec<Rc<Module>>,
    ports: Vec<Port>,
    /// In virtual time.
    deadline: Option<Deadline>,
}

/// Serves until the control stream ends.
pub fn serve(control: &UnixStream, launch: Launch) -> io::Result<()> {
    let answer = |result, ports: &[Port]| {
        let violations = violation::take()
            .into_iter()
            .filter(|seen| !ports.iter().any(|port| port.excuses(seen.check)))
            .map(evidence::violation)
            .collect();
        let injected = faults::take_news();
        framing::send(
            control,
            &Answer {
                result,
                violations,
                injected,
            },
        )
    };
    // Never dropped: with the agent gone there is no one to judge an unmount, or to end a stuck one.
    let mut server = match Server::new(launch) {
        Ok(server) => std::mem::ManuallyDrop::new(server),
        Err(cause) => return answer(Err(Refusal::Bench(cause.to_string())), &[]),
    };
    answer(Ok(Reply::Done), &[])?;
    loop {
        let request: Request = framing::receive(control)?;
        if let Some(deadline) = &server.deadline {
            deadline.restart(request.patience());
        }
        let result = server.handle(request);
        kern::witness::end_request();
        server
            .ports
            .iter()
            .flat_map(|port| &port.model)
            .for_each(Model::flush_trace);
        answer(result, &server.ports)?;
    }
}

pub fn bench(problem: impl ToString) -> Refusal {
    Refusal::Bench(problem.to_string())
}

fn misuse(why: String) -> Refusal {
    kern::Violation::usage(why.clone()).report();
    bench(why)
}

impl Server {
    fn new(launch: Launch) -> Result<Self, Box<dyn std::error::Error>> {
        if launch.devices.len() > MAX_PORTS {
            return Err(format!("a stack has at most {MAX_PORTS} ports").into());
        }
        let devices = launch.devices.into_iter().enumerate();
        let ports = devices
            .map(|(number, device)| Port::open(number, device))
            .collect::<Result<Vec<_>, _>>()?;
        Ok(Self {
            shelf: Shelf::default(),
            modules: Vec::new(),
            deadline: kern::thread::is_seeded().then(Deadline::new).transpose()?,
            ports,
        })
    }

    fn mounts(&self) -> impl Iterator<Item = &Mount> {
        self.ports.iter().flat_map(|port| &port.mount)
    }

    fn load(&self, name: &str) -> Result<Rc<Module>, Refusal> {
        if self.position(name).is_ok() {
            return Err(Refusal::BadModule(format!(
                "{} is loaded already",
                loader::file_name(name)
            )));
        }
        let is_taken = |name: &str| {
            self.modules
                .iter()
                .any(|module| module.info.short_name == name)
        };
        self.shelf.load(name, is_taken).map(Rc::new)
    }

    fn position(&self, name: &str) -> Result<usize, Refusal> {
        let file = loader::file_name(name);
        let found = self.modules.iter().position(|module| module.file == file);
        found.ok_or_else(|| bench(format!("{file} is not loaded")))
    }

    fn attach(&mut self, module: Rc<Module>) -> Result<Reply, Refusal> {
        let (mut attached, mut refusal) = (Vec::new(), bench("the stack has no device"));
        for number in 0..self.ports.len() {
            let is_taken = |unit: &u32| {
                self.mounts()
                    .any(|mount| Rc::ptr_eq(mount.module(), &module) && mount.unit() == *unit)
            };
            let unit = (0..)
                .find(|unit| !is_taken(unit))
                .expect("there are few ports");
            match self.ports[number].attach(module.clone(), unit) {
                Ok(interface) => attached.push(interface),
                Err(no_match @ Refusal::NoMatch(_)) => refusal = no_match,
                Err(failure) => {
                    attached
                        .iter()
                        .rev()
                        .for_each(|interface| self.ports[interface.port].mount = None);
                    return Err(failure);
                }
            }
        }
        if attached.is_empty() {
            Err(refusal)
        } else {
            if let Err(refusal) = sysctl::catch_up() {
                kern::Violation::usage(refusal).report();
            }
            Ok(Reply::Mounted(attached))
        }
    }

    fn unmount(&mut self) -> Result<(), Refusal> {
        let files = Vec::from_iter(self.mounts().map(|mount| mount.module().file.clone()));
        if files.is_empty() {
            return Err(bench("no driver is mounted"));
        }
        self.ports
            .iter_mut()
            .rev()
            .for_each(|port| port.mount = None);
        self.modules.retain(|module| !files.contains(&module.file));
        Ok(())
    }

    fn handle(&mut self, request: Request) -> Result<Reply, Refusal> {
        services::take_logged_error();
        match request {
            Request::Install { file, image, bytes } => {
                self.shelf.install(file, image, &bytes).map_err(bench)?
            }
            Request::Load(name) => {
                let module = self.load(&name)?;
                self.modules.push(module.clone());
                return Ok(Reply::Module(module.info.clone()));
            }
            Request::Probe(name, ids) => {
                let module = &self.modules[self.position(&name)?];
                return Ok(Reply::Module(module.info_with(&ids)));
            }
            Request::Attach(name) => {
                return self.attach(self.modules[self.position(&name)?].clone());
            }
            Request::Unload(name) => {
                let index = self.position(&name)?;
                if Rc::strong_count(&self.modules[index]) > 1 {
                    return Err(bench(format!("{name} is attached")));
                }
                self.modules.remove(index);
            }
            Request::Mount(name) => {
                let module = self.load(&name)?;
                let mounted = self.attach(module.clone())?;
                self.modules.push(module);
                return Ok(mounted);
            }
            Request::Unmount => self.unmount()?,
            Request::Status => {
                return Ok(Reply::Status(self.mounts().map(Mount::status).collect()));
            }
            Request::Etap(call) => return crate::etap::answer(call),
            Request::Sysctls => return Ok(Reply::Sysctls(sysctl::all())),
            Request::Memory => return Ok(Reply::Memory(evidence::memory())),
            Request::Set(name, value) => sysctl::set(&name, value).map_err(misuse)?,
            Request::FailPoint(name, setting) => {
                fail_point::set(&name, &setting).map_err(misuse)?
            }
            Request::FailPoints => return Ok(Reply::FailPoints(fail_point::all())),
            Request::Aim(aim) => fail_points::aim(aim, false),
            Request::AimLasting(aim) => fail_points::aim(aim, true),
            Request::Disarm => return Ok(Reply::Aimed(fail_points::disarm())),
            Request::UnreadTunables => return Ok(Reply::Names(sysctl::unread_tunables())),
            Request::Port(number, request) => {
                let port = self
                    .ports
                    .get_mut(number)
                    .ok_or_else(|| bench(format!("there is no port {number}")))?;
                return port.handle(request);
            }
            Request::Sleep(time) => time::sleep(time),
            Request::Census => return evidence::census().map(Reply::Census).map_err(bench),
            Request::Passes(seen) => return Ok(Reply::Counts(crate::trap::passes(&seen))),
            Request::Holdings(since) => return Ok(Reply::Holdings(evidence::holdings(since))),
        }
        Ok(Reply::Done)
    }
}
