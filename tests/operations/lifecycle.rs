//! Loading the module, and its refusal to unload.

use harness::{Server, Setup, T0, module_path};

#[test]
fn loading_into_a_running_server_finds_its_sets() {
    let server = Setup::frozen().without_module().start();
    server.fill("with-header", 3, T0);
    server.check(&format!(
        "SELECT 5
         ZADD adopted 1.5e9 a
         ZADD other 1.5e9 a
         MODULE LOADEX {} CONFIG expset.rules 'adopted ADOPT s DEADLINE'
         KEYS * ~> [other]
         SELECT 0
         DBSIZE ~> 0",
        module_path()
    ));
}

#[test]
fn a_second_load_fails_and_leaves_the_first_alone() {
    let server = Setup::frozen().rules("k STREAM left").start();
    server.check(&format!("EXPSET.ADD k a 0.001\nMODULE LOAD {} => -ERR", module_path()));
    server.set_clock(1);
    server.check("XLEN left ~> 1");
}

#[test]
fn a_failed_load_leaves_nothing_behind() {
    let server = Setup::frozen().without_module().start();
    let path = module_path();
    server.check(&format!(
        "MODULE LOADEX {path} CONFIG expset.rules 'k ADOPT' => -ERR
         MODULE LOADEX {path} CONFIG expset.rules 'k ADOPT s DEADLINE' CONFIG expset.typo 1 => -ERR
         MODULE LOAD {path} argument => -ERR
         ZADD k 1.5e9 a"
    ));
    assert!(
        server.log().contains("rule 1 'k ADOPT'") && server.log().contains("takes no arguments")
    );
    server.await_heartbeats();
    server.check(&format!("MODULE LOAD {path}\nEXPSET.CARD k => -WRONGTYPE"));
}

#[test]
fn a_renamed_command_stops_the_load_with_the_reason() {
    for (command, new_name) in
        [("ZADD", "other"), ("ZREM", "\"\""), ("UNLINK", "other"), ("XADD", "other")]
    {
        let log = Setup::default()
            .config(&format!("rename-command {command} {new_name}"))
            .try_start()
            .err()
            .unwrap();
        assert!(log.contains(&format!("\"{command}\", which rename-command")), "{log}");
    }
    Setup::default().config("rename-command KEYS \"\"").start().check("EXPSET.ADD k a 1 => 1");
}

#[test]
fn it_is_never_unloaded() {
    let server = Setup::default().timer_off().start();
    server.await_info("expset_scanning", "0");
    let [idle, paused, in_multi] = [(); 3].map(|()| server.connect());
    idle.ok("EXPSET.ADD k a 999");
    in_multi.check("MULTI\nEXPSET.ADD k b 999");
    server.ok("CLIENT PAUSE 3600000 WRITE");
    paused.send("EXPSET.ADD k c 999");
    in_multi.send("EXEC");
    server.await_info("blocked_clients", "2");
    server.check("MODULE UNLOAD expset => -not possible\nCLIENT LIST\nCLIENT UNPAUSE");
    assert!(paused.receive().matches("1") && in_multi.receive().matches("[1]"));
    idle.check("EXPSET.CARD k => 3");
    assert!(server.log().contains("upgrade by failover or by restart"));
}

#[test]
fn nor_right_after_its_load() {
    let server = Setup::default().without_module().start();
    let load = format!("MODULE LOAD {}", module_path());
    let replies = server.pipeline([load, "MODULE UNLOAD expset".into()]);
    assert!(replies[1].matches("-not possible"), "{replies:?}");
    server.check("EXPSET.CARD k => 0");
}

#[test]
fn the_manuals_way_to_load_at_run_time_works() {
    let server = Setup::default().without_module().config("io-threads 2").start();
    server.connect().ok("PING");
    server.check(&format!(
        "MULTI
         MODULE LOADEX {} CONFIG expset.rules 'k PUBLISH'
         CLIENT KILL TYPE normal
         EXEC
         EXPSET.ADD k a 9 => 1",
        module_path()
    ));
}

#[test]
fn the_server_still_shuts_down_cleanly() {
    let mut server = Server::start();
    server.ok("EXPSET.ADD k a 9");
    server.signal("TERM");
    harness::eventually("the exit", || server.exit_status().is_some());
    assert!(server.exit_status().unwrap().success(), "{}", server.log());
}
