// The gammas that leave solid spheres around a point source; tools/gamma_tables.py runs it.
//
//   geant4_gammas MATERIAL OUT RADIUS_CM...
//
// Only the largest sphere is built. A gamma leaves a smaller one when it crosses that radius and
// none of its ancestors has, so one history serves every radius.
//
// Standard input has a PDG code and an energy in MeV a line. OUT has float32 rows of: the history,
// the index of the radius, MeV, weight, ns since emission, and whether the gamma is uncollided.
// Incident gammas that leave uncollided have no row. Instead, each history has a row with the index
// -1, whose weight is the attenuation per cm of a gamma of its energy, without coherent scattering.

#include <G4EmCalculator.hh>
#include <G4EmParameters.hh>
#include <G4EmStandardPhysics.hh>
#include <G4Event.hh>
#include <G4Gamma.hh>
#include <G4HadronicParameters.hh>
#include <G4LogicalVolume.hh>
#include <G4NistManager.hh>
#include <G4Orb.hh>
#include <G4PVPlacement.hh>
#include <G4ParticleGun.hh>
#include <G4ParticleHPManager.hh>
#include <G4ParticleTable.hh>
#include <G4RunManager.hh>
#include <G4SteppingManager.hh>
#include <G4SystemOfUnits.hh>
#include <G4UserStackingAction.hh>
#include <G4UserSteppingAction.hh>
#include <G4VUserDetectorConstruction.hh>
#include <G4VUserPrimaryGeneratorAction.hh>
#include <G4VUserTrackInformation.hh>
#include <QGSP_BIC_HP.hh>
#include <Randomize.hh>
#include <cstdio>
#include <iostream>

namespace {

constexpr int GAMMA = 22, NEUTRON = 2112, POSITRON = -11;
G4Material* material;
std::vector<double> radii;
std::vector<std::pair<int, double>> incident;
FILE* out;
int history;
double attenuation;

struct Ancestry : G4VUserTrackInformation {
  Ancestry(size_t crossed, double weight, double born) : crossed(crossed), weight(weight), born(born) {}
  size_t crossed;
  double weight, born;
};

void write(std::array<double, 6> row) {
  for (float value : row) fwrite(&value, sizeof value, 1, out);
}

struct Geometry : G4VUserDetectorConstruction {
  G4VPhysicalVolume* Construct() override {
    auto* sphere = new G4LogicalVolume(new G4Orb("body", radii.back() + um), material, "body");
    return new G4PVPlacement(nullptr, {}, sphere, "body", nullptr, false, 0);
  }
};

struct Source : G4VUserPrimaryGeneratorAction {
  G4ParticleGun gun;
  G4EmCalculator calculator;
  void GeneratePrimaries(G4Event* event) override {
    history = event->GetEventID();
    const auto [code, energy] = incident[history];
    gun.SetParticleDefinition(G4ParticleTable::GetParticleTable()->FindParticle(code));
    gun.SetParticleEnergy(energy);
    gun.SetParticleMomentumDirection({0, 0, 1});
    gun.GeneratePrimaryVertex(event);
    attenuation = 0;
    if (code == GAMMA)
      for (auto* process : {"phot", "compt", "conv"})
        attenuation += calculator.ComputeCrossSectionPerVolume(energy, G4Gamma::Definition(), process, material);
    write({double(history), -1, energy / MeV, attenuation * cm, 0, 0});
  }
};

// Electrons stop where they are born, without bremsstrahlung, and positrons annihilate there.
struct Births : G4UserStackingAction {
  G4ClassificationOfNewTrack ClassifyNewTrack(const G4Track* track) override {
    const int code = track->GetDefinition()->GetPDGEncoding();
    if (!track->GetUserInformation()) track->SetUserInformation(new Ancestry(0, 1, track->GetKineticEnergy()));
    if (code == POSITRON) const_cast<G4Track*>(track)->SetKineticEnergy(eV);
    if (code == GAMMA) return track->GetKineticEnergy() > 100 * keV ? fUrgent : fKill;
    return code == NEUTRON || code == POSITRON ? fUrgent : fKill;
  }
};

struct Crossings : G4UserSteppingAction {
  void UserSteppingAction(const G4Step* step) override {
    auto* track = step->GetTrack();
    auto& own = *static_cast<Ancestry*>(track->GetUserInformation());
    const auto* before = step->GetPreStepPoint();
    const double energy = before->GetKineticEnergy();
    const bool isGamma = track->GetDefinition() == G4Gamma::Definition();
    std::vector<G4Track*> copies;
    while (own.crossed < radii.size() && track->GetPosition().mag() >= radii[own.crossed]) {
      const size_t index = own.crossed++;
      if (!isGamma) continue;
      if (energy != incident[history].second)
        write({double(history), double(index), energy / MeV, own.weight, before->GetGlobalTime() / ns, double(energy == own.born)});
      if (own.crossed == radii.size()) break;
      // Splitting keeps up the number of gammas with depth: by at most 4, and less than they fall.
      const double layer = radii[index] - (index ? radii[index - 1] : 0);
      const int split = std::min(4.0, std::round(std::exp(0.7 * attenuation * layer)));
      if (split == 1) continue;
      own.weight /= split;
      const auto from = before->GetPosition(), heading = before->GetMomentumDirection();
      const double along = from.dot(heading);
      const auto at = from + heading * (std::sqrt(along * along - from.mag2() + radii[index] * radii[index]) - along);
      for (int i = 1; i < split; i++) {
        copies.push_back(new G4Track(new G4DynamicParticle(G4Gamma::Definition(), heading, energy), 0, at));
        copies.back()->SetParentID(track->GetTrackID());
        copies.back()->SetUserInformation(new Ancestry(own));
      }
    }
    for (const auto* born : *step->GetSecondaryInCurrentStep())
      born->SetUserInformation(new Ancestry(own.crossed, own.weight, born->GetKineticEnergy()));
    for (auto* copy : copies) fpSteppingManager->GetfSecondary()->push_back(copy);
    if (isGamma && track->GetKineticEnergy() < 100 * keV) track->SetTrackStatus(fStopAndKill);
  }
};

}  // namespace

int main(int count, char** arguments) {
  material = G4NistManager::Instance()->FindOrBuildMaterial(arguments[1]);
  out = fopen(arguments[2], "wb");
  for (int i = 3; i < count; i++) radii.push_back(std::stod(arguments[i]) * cm);
  for (double code, energy; std::cin >> code >> energy;) incident.emplace_back(code, energy * MeV);

  G4RunManager manager;
  G4HadronicParameters::Instance()->SetVerboseLevel(0);
  manager.SetUserInitialization(new Geometry);
  auto* physics = new QGSP_BIC_HP(0);
  physics->ReplacePhysics(new G4EmStandardPhysics(0));
  G4EmParameters::Instance()->SetGeneralProcessActive(false);
  manager.SetUserInitialization(physics);
  G4ParticleHPManager::GetInstance()->SetNeglectDoppler(true);
  manager.SetUserAction(new Source);
  manager.SetUserAction(new Births);
  manager.SetUserAction(new Crossings);
  manager.Initialize();
  manager.BeamOn(incident.size());
  fclose(out);
}
