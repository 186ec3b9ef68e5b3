# Files mail by phishweir's verdict. docs/banner-and-sieve.md says how to install it.
require ["fileinto", "imap4flags", "mailbox"];

# Somebody looked at released mail and let it through.
if not exists "X-Phishweir-Released" {
    if header :is "X-Phishweir-Verdict" "phishing" {
        fileinto :create :flags "$Phishing" "Junk";
        stop;
    }
    if header :is "X-Phishweir-Verdict" "suspicious" {
        addflag ["\\Flagged", "$Suspicious"];
    }
}
