//! Loading and unloading the module.

use std::io::Read;

use harness::{Setup, T0, module_path};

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
fn unloading_leaves_the_data_and_a_second_load_starts_afresh() {
    let server = Setup::frozen().rules("k STREAM left").start();
    let load = format!("MODULE LOAD {}", module_path());
    server.check(&format!(
        "EXPSET.MADD k a 0.001 b 0.002
         {load} => -ERR"
    ));
    server.set_clock(1);
    // The next deadline keeps a timer pending, and the server will not unload a module with one.
    server.check(
        "XLEN left ~> 1
         MODULE UNLOAD expset => -timer
         CONFIG SET expset.active-expire no
         MODULE UNLOAD expset ~> OK
         EXPSET.CARD k => -unknown command
         ZADD k +inf c",
    );
    server.set_clock(2);
    server.await_heartbeats();
    server.check(&format!("ZCARD k => 3\n{load}\nZCARD k ~> 2\nXLEN left => 1"));
    assert_eq!((server.stat("expired_members"), server.stat("events_streamed")), (1, 0));
    server.check("EXPSET.ADD k d 9999\nMODULE UNLOAD expset ~> OK");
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

/// From 7.2 on, most servers would abort.
#[test]
fn it_is_not_unloaded_while_an_acl_rule_names_one_of_its_commands() {
    let server = Setup::default().timer_off().start();
    if !server.is_at_least(7, 2) {
        return harness::skip("Redis 7.0 unloads it all the same");
    }
    server.await_info("expset_scanning", "0");
    for rule in ["+EXPSET.ACQUIRE", "+@all -expset.add", "'(+expset.card ~*)'"] {
        server.check(&format!(
            "ACL SETUSER worker reset {rule}
             MODULE UNLOAD expset => -ERR
             EXPSET.CARD k => 0"
        ));
    }
    server.check("ACL SETUSER worker reset +@sortedset ~x-expset.add\nMODULE UNLOAD expset ~> OK");
}

/// Redis 8 would read the freed command at that connection's next one.
#[test]
fn a_connection_whose_last_command_was_ours_cannot_crash_the_server_after_an_unload() {
    let server = Setup::default().timer_off().start();
    let (user, bystander) = (server.connect(), server.connect());
    user.ok("EXPSET.ADD k a 999");
    bystander.ok("PING");
    server.check("MODULE UNLOAD expset ~> OK");
    if server.is_at_least(8, 0) && !server.is_valkey() {
        assert_eq!(user.into_socket().read(&mut [0]).unwrap(), 0, "it is still open");
    } else {
        user.check("EXPSET.ADD k a 999 => -unknown command");
    }
    bystander.check("ZCARD k => 2");
}

/// Every server would run the freed command at the `EXEC`.
#[test]
fn it_is_not_unloaded_while_another_client_has_commands_queued() {
    let server = Setup::default().timer_off().start();
    server.await_info("expset_scanning", "0");
    let user = server.connect();
    user.check("MULTI\nEXPSET.ADD k a 999\nPING");
    server.check("MODULE UNLOAD expset => -ERR");
    user.check("EXEC => [1 PONG]\nMULTI\nEXPSET.ADD k b 999");
    // The manual's way, which is safe with any version.
    server.check("MULTI\nCLIENT KILL TYPE normal\nMODULE UNLOAD expset\nEXEC => [1 OK]");
}
