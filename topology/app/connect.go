package app

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/IBM/sarama"
	"github.com/xdg-go/scram"
)

// KafkaOptions are the flags that say how to reach a real Kafka.
type KafkaOptions struct {
	Kafka         []string     `placeholder:"HOST:PORT" help:"Kafka brokers (default: embedded)."`
	KafkaTLS      bool         `name:"kafka-tls" help:"Reach Kafka over TLS. --kafka-ca and --kafka-cert imply it."`
	KafkaCerts    Certificates `embed:"" prefix:"kafka-" set:"service=Kafka"`
	KafkaSASL     string       `name:"kafka-sasl" placeholder:"MECHANISM" help:"PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512 (default: none)."`
	KafkaUser     string       `placeholder:"USER" help:"The user for --kafka-sasl."`
	KafkaPassword string       `placeholder:"PASSWORD" help:"The password for --kafka-sasl."`
}

// Certificates are the PEM files for TLS to one service.
type Certificates struct {
	CA      string `name:"ca" placeholder:"FILE" help:"The authorities that ${service}'s certificate may come from (default: the system's)."`
	Cert    string `placeholder:"FILE" help:"A client certificate to show to ${service}."`
	CertKey string `placeholder:"FILE" help:"That certificate's key (default: in the same file)."`
}

// Load reads the files, and returns nil if none is given. service is the prefix of their flags.
func (c Certificates) Load(service string) (*tls.Config, error) {
	if c == (Certificates{}) {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CA != "" {
		text, err := os.ReadFile(c.CA)
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("--%s-ca: %w", service, cmp.Or(withoutPath(err), errors.New("the file holds no PEM certificate")))
		}
	}
	if c.Cert+c.CertKey != "" {
		pair, err := tls.LoadX509KeyPair(c.Cert, cmp.Or(c.CertKey, c.Cert))
		if err != nil {
			return nil, fmt.Errorf("--%s-cert and --%[1]s-cert-key: %w", service, withoutPath(err))
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// withoutPath keeps out of the log a key that was given in place of its file's name.
func withoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

var scramHashes = map[sarama.SASLMechanism]scram.HashGeneratorFcn{sarama.SASLTypeSCRAMSHA256: scram.SHA256, sarama.SASLTypeSCRAMSHA512: scram.SHA512}

func (o KafkaOptions) mechanism() sarama.SASLMechanism {
	return sarama.SASLMechanism(strings.ToUpper(o.KafkaSASL))
}

// check refuses settings that would be ignored, since embedded Kafka would then start in place of the one meant.
func (o KafkaOptions) check() error {
	sasl := o.KafkaSASL+o.KafkaUser+o.KafkaPassword != ""
	switch {
	case len(o.Kafka) == 0 && (sasl || o.KafkaTLS || o.KafkaCerts != Certificates{}):
		return errors.New("the flags of Kafka's TLS and SASL need --kafka")
	case sasl && o.mechanism() != sarama.SASLTypePlaintext && scramHashes[o.mechanism()] == nil:
		return errors.New("--kafka-sasl must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
	case sasl && (o.KafkaUser == "" || o.KafkaPassword == ""):
		return errors.New("--kafka-sasl needs --kafka-user and --kafka-password")
	}
	return nil
}

// secureKafka returns what each of Kafka's clients needs to be let in.
func (o KafkaOptions) secureKafka() (func(*sarama.Config), error) {
	secure, err := o.KafkaCerts.Load("kafka")
	return func(c *sarama.Config) {
		c.Net.TLS.Enable, c.Net.TLS.Config = o.KafkaTLS || secure != nil, secure
		if sasl := &c.Net.SASL; o.KafkaSASL != "" {
			sasl.Enable, sasl.Mechanism, sasl.User, sasl.Password = true, o.mechanism(), o.KafkaUser, o.KafkaPassword
			sasl.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &scramClient{hash: scramHashes[o.mechanism()]} }
		}
	}, err
}

type scramClient struct {
	*scram.ClientConversation
	hash scram.HashGeneratorFcn
}

// Begin takes the password byte for byte, as Kafka does, and not normalized, as the RFC would.
func (c *scramClient) Begin(user, password, authzID string) error {
	client, err := c.hash.NewClientUnprepped(user, password, authzID)
	if err == nil {
		c.ClientConversation = client.NewConversation()
	}
	return err
}
