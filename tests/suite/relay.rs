//! `smtp.relay` with TLS and a login, against a Postfix that acts as a hosted provider does.

use phishweir::settings::SmtpUrl;

use crate::support::daemon::Daemon;
use crate::support::desk::only_id;
use crate::support::imap::dovecot;
use crate::support::milter::MilterClient;
use crate::support::phishing;
use crate::support::postfix::Postfix;
use crate::support::program::Sandbox;
use crate::support::rig::in_own_network;

const LOGINS: &str = "service auth {\ninet_listener {\naddress = 127.0.0.1\nport = 2500\n}\n}";
/// Port 2525 has no TLS.
const PROVIDER: &str = r#"
    postconf -e smtpd_sasl_type=dovecot smtpd_sasl_path=inet:127.0.0.1:2500 \
      "smtpd_tls_chain_files=$TLS/key.pem,$TLS/cert.pem" smtpd_sasl_authenticated_header=yes
    strict='-o smtpd_sasl_auth_enable=yes -o smtpd_client_restrictions=permit_sasl_authenticated,reject'
    cat >>"$MAIL_CONFIG/master.cf" <<END
127.0.0.1:2587 inet n - n - - smtpd $strict -o smtpd_tls_security_level=encrypt
127.0.0.1:2465 inet n - n - - smtpd $strict -o smtpd_tls_wrappermode=yes
tlsmgr unix - - n 1000? 1 tlsmgr
END"#;

#[test]
fn a_relay_is_read_as_people_type_it() {
    for (typed, meant) in [
        ("mx.example", "smtp://mx.example:25"),
        (" SMTP://[::1]:10026/ ", "smtp://[::1]:10026"),
        (
            "smtp://mx.example?tls=required",
            "smtp://mx.example:25?tls=required",
        ),
        ("smtps://mx.example", "smtps://mx.example:465"),
        (
            "ana@a.example@mx.example",
            "smtp://ana@a.example@mx.example:587?tls=required",
        ),
        (
            "smtps://ana%40a.example@mx.example",
            "smtps://ana@a.example@mx.example:465",
        ),
    ] {
        let url = SmtpUrl::try_from(typed.to_owned()).unwrap();
        assert_eq!(url.to_string(), meant);
        assert_eq!(SmtpUrl::try_from(meant.to_owned()), Ok(url));
    }
}

#[test]
fn a_mistake_in_the_relay_stops_the_daemon_and_never_repeats_a_password() {
    for (settings, cause) in [
        ("relay = 'smtps://ana:hunter2@mx.example'", "password_file"),
        (
            "relay = 'smtp://ana@mx.example?tls=opportunistic'",
            "?tls=required",
        ),
        ("relay = 'smtp://ana@mx.example:465'", "smtps://"),
        ("relay = 'smtp://ana@mx.example'", "need each other"),
        ("password_file = 'password'", "need each other"),
        ("ca_file = 'ca.pem'", "needs TLS"),
    ] {
        let sandbox = Sandbox::with_settings(&format!("[smtp]\n{settings}"));
        let error = sandbox.run(&["serve"]).failure();
        assert!(
            error.contains(cause) && !error.contains("hunter2"),
            "{error}"
        );
    }
}

#[test]
fn mail_goes_out_with_a_login_and_only_over_verified_tls() {
    in_own_network(|| {
        let held = "actions.phishing = 'quarantine'\nhttp.public_url = 'https://mx.example.test'";
        let sandbox = Sandbox::with_settings(held);
        let _logins = dovecot(&sandbox, "alice carol", LOGINS);
        let tls = sandbox.dir().join("dovecot").display().to_string();
        let postfix = Postfix::start(&sandbox, &[], &[("POSTFIX_SETUP", PROVIDER), ("TLS", &tls)]);
        let daemon = Daemon::start(&sandbox);
        MilterClient::connect(&daemon).send(&phishing());
        daemon.stop();
        let id = only_id(&sandbox, "quarantine list");

        sandbox.write("wrong", "guess\r\n");
        let through = |server: &str, password, ca, command: &[&str]| {
            let relay = server.replace("//", "//carol@example.test@");
            let smtp = format!("[smtp]\nrelay = '{relay}'\npassword_file = '{password}'\n{ca}");
            sandbox.write("phishweir.toml", format!("{held}\n{smtp}"));
            sandbox.run(command)
        };
        let (ca, release) = ("ca_file = 'dovecot/ca.pem'", ["quarantine", "release", &id]);
        through(
            "smtp://127.0.0.1:2587",
            "password",
            ca,
            &["quarantine", "digest"],
        )
        .success();
        let digest = postfix.take_mail("alice");
        assert_eq!(digest.header("Return-Path"), "<carol@example.test>");
        assert!(digest.header("From").contains("<carol@example.test>"));

        for (server, password, ca, cause) in [
            (
                "smtp://127.0.0.1:2525",
                "password",
                ca,
                "does not offer STARTTLS",
            ),
            ("smtp://127.0.0.1:2587", "password", "", "certificate"),
            ("smtps://127.0.0.1:2465", "password", "", "certificate"),
        ] {
            let error = through(server, password, ca, &release).failure();
            assert!(error.contains(cause), "{error}");
        }
        let server = "smtps://127.0.0.1:2465";
        through(server, "password", ca, &release).success();
        let received = postfix.take_mail("alice").headers("Received").join(" ");
        assert!(
            received.contains("ESMTPSA") && received.contains("carol"),
            "{received}"
        );
        let said = through(server, "wrong", ca, &["doctor"]).stdout;
        assert!(said.contains("the login failed"), "{said}");
    });
}
