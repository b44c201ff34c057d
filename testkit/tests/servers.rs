//! The servers work, and leave nothing behind.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};

use n0_testkit::{Postgres, Process, Scratch, free_port, program, wait_for};

#[test]
fn a_restart_keeps_the_port_the_data_and_the_settings() {
    let server = Postgres::builder().setting("work_mem", "7MB").start();
    let url = server.database("create extension vector; create extension citext; create table t as select 'größe' a");
    server.stop();
    assert!(TcpStream::connect(("127.0.0.1", server.port())).is_err());
    server.restart();
    assert_eq!(server.psql(&url, "select upper(a), '[3,4]'::vector <-> '[0,0]' from t; show work_mem"), "GRÖßE|5\n7MB");
    assert!(server.try_psql(&url, "select nothing").unwrap_err().contains("does not exist"));
}

#[test]
fn tls_verifies_for_localhost_alone() {
    let server = Postgres::builder().tls().hba("hostssl all all 127.0.0.1/32 trust").start();
    let connects = |host: &str, mode: &str| {
        let (port, ca) = (server.port(), server.ca_file());
        let target = format!("host={host} port={port} user=postgres sslmode={mode} sslrootcert={}", ca.display());
        Command::new(program("psql")).args(["-Xc", "select", &target]).output().unwrap().status.success()
    };
    assert!(connects("localhost", "verify-full"));
    assert!(!connects("127.0.0.1", "verify-full"));
    assert!(!connects("localhost", "disable"));
}

#[test]
fn a_killed_parent_leaves_no_server_and_no_files() {
    let script = r#""$0" -XAtc "select current_setting('port') || ' ' || current_setting('data_directory')" \
                    "$POSTGRES_URL"; read _"#;
    let mut parent = Command::new(env!("CARGO_BIN_EXE_with-postgres"));
    parent.args(["sh", "-c", script]).arg(program("psql")).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut parent = parent.spawn().unwrap();
    let line = BufReader::new(parent.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let (port, data) = line.split_once(' ').unwrap();
    let listens = || TcpStream::connect(format!("127.0.0.1:{port}")).is_ok();
    assert!(listens() && Path::new(data).exists());
    parent.kill().unwrap();
    parent.wait().unwrap();
    wait_for("the server and its files to go", || !listens() && !Path::new(data).exists());
}

#[test]
fn a_program_that_ignores_the_signal_is_killed() {
    let mut process = Process::spawn(Command::new("sh").args(["-c", "trap '' TERM; echo up; exec sleep 600"]));
    process.wait_until(|process| process.log() == "up\n");
    let pid = process.pid().to_string();
    drop(process);
    let runs = || Command::new("sh").args(["-c", "kill -0 $0", &pid]).output().unwrap().status.success();
    wait_for("the program to go", || !runs());
}

#[test]
fn the_exit_status_comes_through() {
    assert_eq!(Process::spawn(Command::new("sh").args(["-c", "exit $CODE"]).env("CODE", "3")).wait().code(), Some(3));
}

#[test]
fn pgbouncer_runs_without_being_installed() {
    let (dir, port) = (Scratch::new(), free_port());
    let settings = format!("[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n");
    let mut pooler = Process::spawn_in(&dir, Command::new(program("pgbouncer")).arg(dir.write("ini", settings)));
    pooler.wait_for_port(port);
    pooler.signal("TERM");
    pooler.wait();
    assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
}
