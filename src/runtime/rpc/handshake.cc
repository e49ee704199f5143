#include "runtime/rpc/handshake.h"

#include <mbedtls/md.h>
#include <unistd.h>

#include <cstdlib>

#include "support/little_endian.h"
#include "support/mapped_file.h"
#include "support/text.h"

namespace tilery::runtime::rpc {
namespace {

constexpr std::string_view kMagic = "TileryRP";
constexpr size_t kNonceBytes = 32;
constexpr size_t kProofBytes = 32;
constexpr size_t kLongestKey = 4096;
constexpr std::string_view kYes = "Y";
constexpr std::string_view kNo = "N";

std::string new_nonce() {
  std::string nonce(kNonceBytes, '\0');
  if (getentropy(nonce.data(), nonce.size()) != 0)
    throw unsupported("the system gives no random numbers: {}", last_system_error());
  return nonce;
}

// With the role in it, one side's proof cannot be sent back as the other's.
std::string proof(const std::string& key, const std::string& role, const std::string& nonces) {
  const std::string text = role + nonces;
  const auto bytes = [](const std::string& s) { return reinterpret_cast<const unsigned char*>(s.data()); };
  std::string digest(kProofBytes, '\0');
  const int status =
      mbedtls_md_hmac(mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), bytes(key), key.size(), bytes(text),
                      text.size(), reinterpret_cast<unsigned char*>(digest.data()));
  TILERY_ASSERT(status == 0);
  return digest;
}

// In a time that does not tell where they differ.
bool are_equal(const std::string& given, const std::string& expected) {
  volatile int difference = 0;
  for (size_t i = 0; i < kProofBytes; ++i) difference = difference | (given[i] ^ expected[i]);
  return difference == 0;
}

std::string preamble() {
  std::string text(kMagic);
  append_integer<uint32_t>(text, kProtocolVersion);
  return text;
}

void check_preamble(Channel& channel, const Patience& patience) {
  if (const std::string start = channel.read(kMagic.size(), patience); start != kMagic) {
    throw Disconnected(fmt::format("{} does not speak Tilery's protocol: it began with '{}'", channel.peer(),
                                   printable(start)));
  }
  const auto version =
      load_integer<uint32_t>(bytes_of(channel.read(sizeof kProtocolVersion, patience)).data());
  if (version != kProtocolVersion) {
    throw unsupported("{} speaks version {} of the protocol, and this program version {}", channel.peer(),
                      version, kProtocolVersion);
  }
}

}  // namespace

std::string find_key(const std::filesystem::path& file) {
  if (file.empty()) {
    const char* key = std::getenv("TILERY_KEY");
    return std::string(trimmed(key ? key : ""));
  }
  const MappedFile contents(file);
  if (contents.bytes().size() > kLongestKey)
    throw invalid_input("the key in '{}' is longer than {} bytes", file.native(), kLongestKey);
  std::string key(trimmed(text_of(contents.bytes())));
  if (key.empty()) throw invalid_input("the key file '{}' is empty", file.native());
  return key;
}

void greet_client(Channel& client, const std::string& key, const Patience& patience) {
  std::string nonces = new_nonce();
  client.write(preamble().append(key.empty() ? kNo : kYes) + nonces, patience);
  check_preamble(client, patience);
  nonces += client.read(kNonceBytes, patience);
  if (!are_equal(client.read(kProofBytes, patience), proof(key, "client", nonces))) {
    client.write(kNo, patience);
    throw Disconnected("the client has the wrong key");
  }
  client.write(std::string(kYes) + proof(key, "server", nonces), patience);
}

void greet_server(Channel& server, const std::string& key, bool needs_proof, const Patience& patience) {
  check_preamble(server, patience);
  const bool asks_for_key = server.read(1, patience) == kYes;
  if (asks_for_key && key.empty())
    throw invalid_input("the server asks for a key; set TILERY_KEY, or give one");
  if (needs_proof && !asks_for_key) throw invalid_input("the server has no key, so it cannot be trusted");
  const std::string used = asks_for_key ? key : "";
  const std::string own_nonce = new_nonce();
  const std::string nonces = server.read(kNonceBytes, patience) + own_nonce;
  server.write(preamble() + own_nonce + proof(used, "client", nonces), patience);
  if (server.read(1, patience) != kYes) throw invalid_input("the server refused the key");
  if (!are_equal(server.read(kProofBytes, patience), proof(used, "server", nonces)))
    throw invalid_input("the server does not have the key");
}

}  // namespace tilery::runtime::rpc
