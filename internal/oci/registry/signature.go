package registry

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/secure-systems-lab/go-securesystemslib/dsse"
)

const (
	signatureAnnotation = "dev.cosignproject.cosign/signature"
	bundleMediaType     = "application/vnd.dev.sigstore.bundle"
	signPredicate       = "https://sigstore.dev/cosign/sign/v1"
	maxSignatureSize    = 1 << 20
)

// Attachments returns what a registry holds about an image, such as its
// signatures: under cosign's tags, and as OCI referrers.
func (c *Client) Attachments(ctx context.Context, image name.Digest) ([]name.Reference, error) {
	var found []name.Reference
	tagPrefix := strings.Replace(image.DigestStr(), ":", "-", 1)
	for _, suffix := range []string{".sig", ".att", ".sbom"} {
		tag := image.Context().Tag(tagPrefix + suffix)
		_, err := c.Head(ctx, tag)
		if IsMissing(err) {
			continue
		}
		if err != nil {
			return nil, Explain(tag.String(), err)
		}
		found = append(found, tag)
	}

	index, err := remote.Referrers(image, c.Remote(ctx)...)
	if err != nil {
		return nil, Explain(image.String(), err)
	}
	referrers, err := index.IndexManifest()
	if err != nil {
		return nil, Explain(image.String(), err)
	}
	for _, referrer := range referrers.Manifests {
		found = append(found, image.Context().Digest(referrer.Digest.String()))
	}
	return found, nil
}

// Verify checks that the client's public key, if it has one, signed the image.
// It reads both of cosign's formats, and asks no transparency log.
func (c *Client) Verify(ctx context.Context, image name.Digest) error {
	if c.key == nil {
		return nil
	}
	references, err := c.Attachments(ctx, image)
	if err != nil {
		return err
	}

	attachments := func(yield func(v1.Image) bool) {
		for _, ref := range references {
			attachment, err := remote.Image(ref, c.Remote(ctx)...)
			if err != nil {
				// Another attachment may still be a good signature.
				continue
			}
			if !yield(attachment) {
				return
			}
		}
	}
	return c.VerifyAmong(image, attachments)
}

// VerifyAmong is [Client.Verify] for the attachments given. It reads no further than a good signature.
func (c *Client) VerifyAmong(image name.Digest, attachments iter.Seq[v1.Image]) error {
	if c.key == nil {
		return nil
	}

	fault := "it is not signed"
	for attachment := range attachments {
		manifest, err := attachment.Manifest()
		if err != nil {
			continue
		}
		for _, layer := range manifest.Layers {
			claim, err := readClaim(attachment, layer)
			if err != nil || claim.digest != image.DigestStr() {
				continue
			}

			if c.key.hasSigned(claim) {
				return nil
			}
			fault = "it is signed, but not with the given public key"
		}
	}
	return fmt.Errorf("%s is refused: %s", image, fault)
}

// A claim is a signature, the bytes that it covers, and the digest of the image that those bytes name.
type claim struct {
	signature []byte
	signed    []byte
	digest    string
}

var errNotSignature = errors.New("not a signature")

// readClaim reads a layer in either of cosign's formats: "simple signing", or a Sigstore bundle.
func readClaim(attachment v1.Image, layer v1.Descriptor) (claim, error) {
	encodedSignature, isSimple := layer.Annotations[signatureAnnotation]
	isBundle := strings.HasPrefix(string(layer.MediaType), bundleMediaType)
	if !isSimple && !isBundle {
		return claim{}, errNotSignature
	}

	content, err := readSignatureLayer(attachment, layer.Digest)
	if err != nil {
		return claim{}, err
	}
	if isSimple {
		return parseSimpleClaim(content, encodedSignature)
	}
	return parseBundleClaim(content)
}

func readSignatureLayer(attachment v1.Image, digest v1.Hash) ([]byte, error) {
	layer, err := attachment.LayerByDigest(digest)
	if err != nil {
		return nil, err
	}
	content, err := layer.Compressed()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(io.LimitReader(content, maxSignatureSize))
}

func parseSimpleClaim(content []byte, encodedSignature string) (claim, error) {
	decodedSignature, err := base64.StdEncoding.DecodeString(encodedSignature)
	if err != nil {
		return claim{}, err
	}

	var payload struct {
		Critical struct {
			Image struct {
				Digest string `json:"docker-manifest-digest"`
			}
		}
	}
	if err := json.Unmarshal(content, &payload); err != nil {
		return claim{}, err
	}
	return claim{
		signature: decodedSignature,
		signed:    content,
		digest:    payload.Critical.Image.Digest,
	}, nil
}

func parseBundleClaim(content []byte) (claim, error) {
	var bundle struct {
		Envelope struct {
			Payload     []byte
			PayloadType string
			Signatures  []struct{ Sig []byte }
		} `json:"dsseEnvelope"`
	}
	if err := json.Unmarshal(content, &bundle); err != nil {
		return claim{}, err
	}
	envelope := bundle.Envelope
	if len(envelope.Signatures) == 0 {
		return claim{}, errNotSignature
	}

	var statement struct {
		PredicateType string
		Subject       []struct{ Digest struct{ SHA256 string } }
	}
	if err := json.Unmarshal(envelope.Payload, &statement); err != nil {
		return claim{}, err
	}
	// Attestations come in the same envelope, with another predicate.
	if statement.PredicateType != signPredicate || len(statement.Subject) == 0 {
		return claim{}, errNotSignature
	}

	return claim{
		signature: envelope.Signatures[0].Sig,
		signed:    dsse.PAE(envelope.PayloadType, envelope.Payload),
		digest:    "sha256:" + statement.Subject[0].Digest.SHA256,
	}, nil
}
