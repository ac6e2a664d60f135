package web

import (
	"cmp"
	"context"
	"net/http"

	"github.com/chandler-dev/chandler/internal/describe"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// A comparePage shows what changes from another version to the subject, and the upgrades between them.
type comparePage struct {
	subject
	From, To link
	Route    *catalogv1.UpgradePath
	Topics   []describe.Topic
}

func (p pages) serveComparison(ctx context.Context, w http.ResponseWriter, about subject, at address) error {
	name, err := bundleName(about.Package, at)
	if err != nil {
		return err
	}
	b, err := p.service.GetBundle(ctx, &catalogv1.GetBundleRequest{Package: at.name, Bundle: name, Brief: true})
	if err != nil {
		return err
	}
	request := &catalogv1.GetUpgradePathRequest{Package: at.name, From: at.from, To: b.GetName()}
	preferred := cmp.Or(at.channel, about.Package.GetSummary().GetDefaultChannel())
	request.Channel, err = p.channelWithRoute(ctx, request, preferred, b.GetChannels())
	if err != nil {
		return err
	}
	request.WithChanges = true
	route, err := p.service.GetUpgradePath(ctx, request)
	if err != nil {
		return err
	}

	about.Title = "Changes · " + b.GetDisplayName()
	about.Bundle = b
	render(w, http.StatusOK, "compare.html", &comparePage{
		subject: about,
		From:    versionLink(about.Package, route.GetFrom()),
		To:      versionLink(about.Package, route.GetTo()),
		Route:   route,
		Topics:  describe.ByTopic(route.GetChanges()),
	})
	return nil
}

// channelWithRoute returns the first of the channels in which the upgrade is possible, or else the preferred one.
func (p pages) channelWithRoute(
	ctx context.Context, upgrade *catalogv1.GetUpgradePathRequest, preferred string, others []string,
) (string, error) {
	for _, channel := range append([]string{preferred}, others...) {
		route, err := p.service.GetUpgradePath(ctx, &catalogv1.GetUpgradePathRequest{
			Package: upgrade.GetPackage(),
			From:    upgrade.GetFrom(),
			To:      upgrade.GetTo(),
			Channel: channel,
		})
		if err != nil || route.GetReachable() {
			return channel, err
		}
	}
	return preferred, nil
}

func versionLink(pkg *catalogv1.Package, bundle string) link {
	found := link{Text: bundle, To: address{name: pkg.GetName(), version: bundle}.link()}
	for _, v := range pkg.GetVersions() {
		if v.GetBundle() == bundle {
			found.Text = describe.VersionName(v)
		}
	}
	return found
}
