package sqlite_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/protobuf/proto"

	"github.com/chandler-dev/chandler/catalog/sqlite"
	"github.com/chandler-dev/chandler/internal/format/store"
	"github.com/chandler-dev/chandler/internal/must"
)

// Each file in testdata was built from the example bundles by the release that
// brought its format, and never changes.
func TestEveryFormatOpensWhole(t *testing.T) {
	for version := 1; version <= store.FormatVersion; version++ {
		name := fmt.Sprintf("format-%d.db", version)
		t.Run(name, func(t *testing.T) {
			path := "testdata/" + name
			c, err := sqlite.Read(t.Context(), path)
			if err != nil {
				t.Fatal(err)
			}
			db, err := store.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			defer db.Close()

			if stored := (*sqlite.DB)(db).Digest(); c.Digest() != stored {
				t.Errorf("it was written with the digest %s, and reads as %s", stored, c.Digest())
			}
			checkRegistryQueries(t, db)
			checkOwnQueries(t, db)
		})
	}
}

func checkRegistryQueries(t *testing.T, db *store.DB) {
	head, err := db.RegistryHead("greeter", "stable")
	if err != nil || head.GetCsvName() != "greeter.v1.1.0" || len(head.GetObject()) != 2 {
		t.Errorf("the head of greeter is %v: %v", head, err)
	}

	published, err := db.RegistryBundle("greeter", "stable", "greeter.v1.0.0")
	csv := published.GetCsvJson()
	described := strings.Contains(csv, `"displayName":"Greeter"`) && strings.Contains(csv, "base64data")
	if err != nil || !json.Valid([]byte(csv)) || !described {
		t.Errorf("the published greeter is %v: %v", published, err)
	}

	var listed []string
	err = db.ListBundles(func(b *api.Bundle) error {
		// The fields are stored ready to send, so only a receiver sees them.
		received := &api.Bundle{}
		if err := proto.Unmarshal(must.Get(proto.Marshal(b)), received); err != nil {
			return err
		}
		listed = append(listed, received.GetCsvName())
		return nil
	})
	if err != nil || len(listed) != 8 || !slices.Contains(listed, "kata.v1.0.0") {
		t.Errorf("it lists %v: %v", listed, err)
	}
}

func checkOwnQueries(t *testing.T, db *store.DB) {
	detail, err := db.Detail("greeter")
	if err != nil || detail.GetDefaultBundle().GetVersion() != "1.1.0" {
		t.Errorf("it describes greeter as %v: %v", detail, err)
	}

	if webhooks := detail.GetDefaultBundle().GetWebhooks(); len(webhooks) == 0 || webhooks[0].GetRules() == nil {
		t.Errorf("it describes greeter's webhooks as %v", webhooks)
	}

	found, err := db.Search([]string{"gvisor"})
	if err != nil || len(found) == 0 || must.Get(db.PackageNames())[found[0].Position] != "gvisor" {
		t.Errorf("a search finds %v: %v", found, err)
	}
	kinds, err := db.Kinds("greeter")
	if err != nil || len(kinds) != 1 || kinds[0].GetPlural() != "greetings" {
		t.Errorf("greeter has the kinds %v: %v", kinds, err)
	}
}
